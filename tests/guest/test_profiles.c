/* The shipped profiles, on the CPU that `load` finds. Needs --model skylake-sp. The msr:write_msr
 * tracepoint shows every value that reached the CPU, however briefly. */
#include "counting.h"
#include "fixture.h"

enum {
    EVENT_SELECT = 0x186,
    FIXED_CONTROL = 0x38d,
    APERF = 0xe8,
    PACKAGE_ENERGY = 0x611
};
enum {
    USER_INSTRUCTIONS = 0x4100c0,
    RING_0 = 1 << 17,
    INTERRUPT = 1 << 20,
    ANY_THREAD = 1 << 21
};

static int set_up_monitor_profile(void **state)
{
    switch_watchdog(false);
    return shell("msrgate status 2>&1 | grep -q -e '--group perf' ||"
                 "msrgate load --group perf");
}

static void program_counter(void)
{
    int fd = open_msr(1);

    assert_fails(pwrite_msr(fd, EVENT_SELECT, USER_INSTRUCTIONS), 0);
    assert_fails(pwrite_msr(fd, EVENT_SELECT, USER_INSTRUCTIONS | INTERRUPT), EACCES);
    assert_fails(pwrite_msr(fd, EVENT_SELECT, USER_INSTRUCTIONS | ANY_THREAD), EACCES);
    assert_int_equal(inspect(1, EVENT_SELECT), USER_INSTRUCTIONS);
    assert_fails(pwrite_msr(fd, EVENT_SELECT, USER_INSTRUCTIONS | RING_0),
                 *(bool *)shared ? 0 : EACCES);
    assert_fails(pwrite_msr(fd, EVENT_SELECT, 0), 0);
}

static void assert_selects_reach_cpu(bool with_ring_0)
{
    *(bool *)shared = with_ring_0;
    trace_writes(EVENT_SELECT);
    run_as(ALICE, program_counter);
    assert_int_equal(traced_writes(EVENT_SELECT, USER_INSTRUCTIONS), 1);
    assert_int_equal(traced_writes(EVENT_SELECT, USER_INSTRUCTIONS | INTERRUPT), 0);
    assert_int_equal(traced_writes(EVENT_SELECT, USER_INSTRUCTIONS | ANY_THREAD), 0);
    assert_int_equal(traced_writes(EVENT_SELECT, USER_INSTRUCTIONS | RING_0), with_ring_0);
}

static void test_only_an_allowed_event_select_reaches_the_cpu(void **state)
{
    assert_selects_reach_cpu(false);
}

static void probe_profile(void)
{
    int fd = open_msr(0);

    read_allowed(fd, APERF);
    assert_fails(pwrite_msr(fd, APERF, 0), EACCES);
    read_allowed(fd, EVENT_SELECT + 3);
    assert_read_refused(fd, EVENT_SELECT + 8, EACCES);
    assert_read_refused(fd, PACKAGE_ENERGY, EACCES);
    assert_refused(pwrite_msr(fd, FIXED_CONTROL, 0x111), EACCES, 0, FIXED_CONTROL);
    assert_written(pwrite_msr(fd, FIXED_CONTROL, 0x222), 0, FIXED_CONTROL, 0x222);
    assert_fails(pwrite_msr(fd, FIXED_CONTROL, 0), 0);
}

static void test_load_with_a_group_grants_the_monitor_profile(void **state)
{
    run_as(ALICE, probe_profile);
}

static void test_apply_keeps_the_model_given_to_load(void **state)
{
    /* Unlike the guest's own CPU, this one has no productive cycles to read. */
    assert_shell(AS(alice) "rdmsr 0x64e >/dev/null");
    assert_shell("msrgate load --group perf --cpu GenuineIntel-6-3F");
    use_policy("version: 1\ngrants: [{group: perf, profiles: [monitor-kernel]}]\n");
    assert_says(127, AS(alice) "rdmsr 0x64e", "Permission denied");
    assert_selects_reach_cpu(true);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_only_an_allowed_event_select_reaches_the_cpu,
                               set_up_monitor_profile),
        cmocka_unit_test_setup(test_load_with_a_group_grants_the_monitor_profile,
                               set_up_monitor_profile),
        cmocka_unit_test_setup(test_apply_keeps_the_model_given_to_load, set_up_monitor_profile),
    };

    return run_guest_tests(argc, argv, tests);
}
