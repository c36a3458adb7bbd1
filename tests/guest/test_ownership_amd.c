/* Who owns a counter on AMD, where the first four have two addresses each. Needs --model genoa or
 * turin. */
#include "counter_writes.h"
#include "counting.h"
#include "harness.h"
#include "ioctl_trace.h"
#include "opener.h"

#define SELECT0 0xc0010200
#define COUNT0 0xc0010201
#define SELECT1 0xc0010202
#define LEGACY_SELECT0 0xc0010000
#define LEGACY_COUNT0 0xc0010004
#define OVERFLOW_STATUS 0xc0000300
#define OVERFLOW_CONTROL 0xc0000302
#define OVERFLOW_SET 0xc0000303
#define INSTRUCTIONS 0x4100c0
#define CYCLES 0x410076

static int alice, bob;

static int start(void **state)
{
    static bool loaded;

    switch_watchdog(false);
    plant(0, SELECT0, 0); /* the watchdog leaves its event there */
    if (!loaded)
        load_policy("", "version: 1\n"
                        "grants:\n"
                        "  - {group: perf, profiles: [monitor]}\n"
                        "  - user: bob\n"
                        "    registers:\n"
                        "      - {msr: 0xc0010000, write: 0xffc5ffff}\n"
                        "      - {msr: 0xc0010004, write: 0xffffffffffffffff}\n");
    loaded = true;
    alice = open_msr_as(ALICE, 0);
    bob = open_msr_as(BOB, 0);
    return 0;
}

static int stop(void **state)
{
    close(alice);
    close(bob);
    return 0;
}

static void test_raw_rules_and_legacy_aliases_are_bound_too(void **state)
{
    assert_allowed(alice, SELECT0, INSTRUCTIONS);
    assert_busy(bob, SELECT0, 0);
    assert_busy(bob, COUNT0, 0);
    assert_busy(bob, LEGACY_SELECT0, 0);
    assert_busy(bob, LEGACY_COUNT0, 0);
    assert_allowed(alice, SELECT0, 0);
    assert_reaches(bob, LEGACY_COUNT0, 0);
    assert_reaches(bob, LEGACY_SELECT0, CYCLES);
    assert_int_equal(inspect(0, SELECT0), CYCLES);
    assert_busy(alice, SELECT0, INSTRUCTIONS);
    assert_allowed(bob, SELECT0, 0);
}

static void test_overflow_flags_are_cleared_only_by_the_counters_owner(void **state)
{
    assert_allowed(alice, SELECT0, INSTRUCTIONS);
    plant(0, OVERFLOW_SET, 0x3);
    assert_busy(bob, OVERFLOW_CONTROL, 0x3);
    assert_int_equal(inspect(0, OVERFLOW_STATUS), 0x3);
    assert_reaches(bob, OVERFLOW_CONTROL, 0x2);
    assert_int_equal(inspect(0, OVERFLOW_STATUS), 0x1);
    assert_reaches(alice, OVERFLOW_CONTROL, 0x3);
    assert_int_equal(inspect(0, OVERFLOW_STATUS), 0);
    assert_allowed(alice, SELECT0, 0);
}

static void test_stat_leaves_anothers_counter(void **state)
{
    assert_allowed(bob, SELECT0, INSTRUCTIONS);
    trace_ioctls();
    assert_says(0, AS(alice) "msrgate stat -e cycles --cpus 0 -- true", "cycles:u");
    assert_int_equal(traced_ioctls(SELECT1, CYCLES), 1);
    assert_says(127, AS(alice) "wrmsr 0xc0010200 0", "busy");
    assert_int_equal(inspect(0, SELECT0), INSTRUCTIONS);
    assert_allowed(bob, SELECT0, 0);
    assert_allowed(bob, SELECT1, 0);
}

static void test_the_watchdogs_counter_is_busy(void **state)
{
    switch_watchdog(true);
    assert_int_equal(inspect(0, SELECT0), 0x530076);
    assert_busy(alice, SELECT0, INSTRUCTIONS);
    assert_busy(alice, COUNT0, 0);
    assert_busy(bob, LEGACY_SELECT0, 0);
    assert_busy(bob, LEGACY_COUNT0, 0);
    assert_reaches(alice, SELECT1, INSTRUCTIONS);
    assert_reaches(alice, SELECT1, 0);
    switch_watchdog(false);
    assert_reaches(alice, SELECT0, INSTRUCTIONS);
    assert_reaches(alice, SELECT0, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_raw_rules_and_legacy_aliases_are_bound_too),
        TEST(test_overflow_flags_are_cleared_only_by_the_counters_owner),
        TEST(test_stat_leaves_anothers_counter),
        TEST(test_the_watchdogs_counter_is_busy),
    };

    return run_guest_tests(argc, argv, tests);
}
