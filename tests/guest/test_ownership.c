/* A running counter belongs to the user who started it. Needs --model skylake-sp. */
#include "counter_writes.h"
#include "counting.h"
#include "harness.h"
#include "opener.h"

#include "util/ask.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define SELECT0 0x186
#define SELECT1 0x187
#define COUNT0 0xc1
#define WIDE_COUNT0 0x4c1
#define FIXED_COUNT0 0x309
#define FIXED_CONTROL 0x38d
#define OVERFLOW_STATUS 0x38e
#define GLOBAL_CONTROL 0x38f
#define OVERFLOW_CONTROL 0x390
#define OVERFLOW_SET 0x391
#define OFFCORE0 0x1a6
#define INSTRUCTIONS 0x4100c0
#define CYCLES 0x41003c
#define STOPPED 0x0100c0
#define FIXED0 (1ULL << 32)
#define RACES 2000

#define MONITOR_POLICY "version: 1\ngrants:\n  - {group: perf, profiles: [monitor]}\n"

static int alice[2], bob[2];

static int start(void **state)
{
    static bool loaded;

    switch_watchdog(false);
    if (!loaded)
        load_policy("", MONITOR_POLICY);
    loaded = true;
    assert_shell("msrgate release --on 0-1 >/dev/null");
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        plant(cpu, SELECT0, 0);
        plant(cpu, SELECT1, 0);
        plant(cpu, FIXED_CONTROL, 0);
        plant(cpu, GLOBAL_CONTROL, 7 * FIXED0 | 0xf);
        alice[cpu] = open_msr_as(ALICE, cpu);
        bob[cpu] = open_msr_as(BOB, cpu);
        /* From here on the shortcut is asked first. wrmsr takes the full way. */
        assert_fails(pread_msr(alice[cpu], COUNT0, &(uint64_t){0}), 0);
        assert_fails(pread_msr(bob[cpu], COUNT0, &(uint64_t){0}), 0);
    }
    return 0;
}

static int stop(void **state)
{
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        close(alice[cpu]);
        close(bob[cpu]);
    }
    return 0;
}

static void test_a_counter_is_its_starters_until_stopped(void **state)
{
    uint64_t value;

    assert_reaches(alice[0], SELECT0, INSTRUCTIONS);
    assert_busy(bob[0], SELECT0, CYCLES);
    assert_busy(bob[0], SELECT0, 0);
    assert_busy(bob[0], COUNT0, 0);
    assert_busy(bob[0], WIDE_COUNT0, 0);

    assert_fails(pread_msr(bob[0], SELECT0, &value), 0);
    assert_fails(pread_msr(bob[0], COUNT0, &value), 0);
    assert_allowed(bob[1], SELECT0, CYCLES);
    assert_allowed(bob[0], SELECT1, CYCLES);
    assert_allowed(alice[0], WIDE_COUNT0, 0);
    assert_allowed(alice[0], SELECT0, CYCLES);

    assert_allowed(alice[0], SELECT0, STOPPED);
    assert_reaches(bob[0], COUNT0, 0);
    assert_reaches(bob[0], WIDE_COUNT0, 0);
    assert_reaches(bob[0], SELECT0, CYCLES);
    assert_busy(alice[0], SELECT0, INSTRUCTIONS);
}

static void test_two_owners_count_side_by_side(void **state)
{
    plant(1, WIDE_COUNT0, 0);
    plant(1, WIDE_COUNT0 + 1, 0);
    assert_allowed(alice[1], SELECT0, INSTRUCTIONS);
    assert_allowed(bob[1], SELECT1, CYCLES);
    assert_shell("taskset -c 1 loop");
    assert_fails(ioctl_msr(bob[1], COUNT0, 0), EBUSY);
    assert_fails(ioctl_msr(alice[1], COUNT0 + 1, 0), EBUSY);
    assert_within_percent(inspect(1, COUNT0), LOOP_INSTRUCTIONS, 1);
    assert_within_percent(inspect(1, COUNT0 + 1), 2 * LOOP_INSTRUCTIONS, 1);
}

static void test_a_refused_start_claims_nothing(void **state)
{
    assert_outcome(alice[0], SELECT0, INSTRUCTIONS | 1 << 20, EACCES);
    assert_reaches(bob[0], SELECT0, CYCLES);
}

static void test_fixed_counters_share_their_control(void **state)
{
    assert_allowed(alice[0], FIXED_CONTROL, 0x002);
    assert_busy(bob[0], FIXED_CONTROL, 0x020);
    assert_busy(bob[0], FIXED_COUNT0, 0);
    assert_reaches(bob[0], FIXED_CONTROL, 0x022);
    assert_allowed(bob[0], FIXED_COUNT0 + 1, 0);
    assert_busy(alice[0], FIXED_CONTROL, 0);
    assert_reaches(alice[0], FIXED_CONTROL, 0x020);
    assert_reaches(bob[0], FIXED_COUNT0, 0);
}

static void test_the_global_control_neither_stops_nor_resumes_anothers(void **state)
{
    assert_allowed(alice[0], SELECT0, INSTRUCTIONS);
    assert_allowed(alice[0], FIXED_CONTROL, 0x002);
    assert_busy(bob[0], GLOBAL_CONTROL, 0);
    assert_busy(bob[0], GLOBAL_CONTROL, 0x3);
    assert_busy(bob[0], GLOBAL_CONTROL, FIXED0 | 0x2);
    assert_reaches(bob[0], GLOBAL_CONTROL, FIXED0 | 0x3);

    assert_reaches(alice[0], GLOBAL_CONTROL, 0);
    assert_busy(bob[0], GLOBAL_CONTROL, 0x3);
    assert_busy(bob[0], SELECT0, CYCLES);
    assert_reaches(bob[0], GLOBAL_CONTROL, 0x2);
}

static void test_an_offcore_filter_stays_while_its_writer_counts(void **state)
{
    assert_allowed(alice[0], OFFCORE0, 0x10001);
    assert_allowed(alice[0], SELECT0, 0x4101b7);
    assert_busy(bob[0], OFFCORE0, 0x10002);
    assert_allowed(alice[0], SELECT0, 0);
    assert_reaches(bob[0], OFFCORE0, 0x10002);
}

static void test_ownership_survives_wrmsr_and_apply_until_released(void **state)
{
    assert_shell(AS(alice) "wrmsr -p 1 %d %d", SELECT0, INSTRUCTIONS);
    assert_allowed(alice[1], SELECT1, CYCLES);
    use_policy(MONITOR_POLICY "  - {group: power, profiles: [energy]}\n");
    assert_non_null(strstr(shell_output(AS(bob) "wrmsr -p 1 %d 0 2>&1; test $? = 127", SELECT0),
                           "Device or resource busy"));
    assert_non_null(strstr(shell_output("msrgate status"), "alice"));

    assert_int_equal(shell(AS(bob) "msrgate release --on 1 2>/dev/null"), 1);
    assert_busy(bob[1], SELECT0, CYCLES);
    assert_shell("msrgate release --on 1 --counter general0 >/dev/null");
    assert_reaches(bob[1], SELECT0, CYCLES);
    assert_busy(bob[1], SELECT1, CYCLES);
    assert_shell("msrgate release --on 1 >/dev/null");
    assert_reaches(bob[1], SELECT1, CYCLES);
    const char *status = shell_output("msrgate status --json");
    assert_non_null(strstr(status, "bob"));
    assert_null(strstr(status, "alice"));
}

static void test_root_is_not_bound(void **state)
{
    assert_allowed(alice[0], SELECT0, INSTRUCTIONS);
    assert_shell("wrmsr -p 0 %d 0", SELECT0);
    assert_int_equal(inspect(0, SELECT0), 0);
}

static struct {
    atomic_uint arrivals;
    int errors[2][RACES];
} race;

static void meet(unsigned *meetings)
{
    race.arrivals++;
    for (++*meetings; race.arrivals < 2 * *meetings;)
        sched_yield();
}

static void *claim_repeatedly(void *node)
{
    unsigned side = node == bob, meetings = 0;

    pin_to_cpu(side);
    for (unsigned round = 0; round < RACES; round++) {
        meet(&meetings);
        race.errors[side][round] = ioctl_msr(*(int *)node, SELECT0, CYCLES) ? errno : 0;
        meet(&meetings);
        if (!race.errors[side][round])
            ioctl_msr(*(int *)node, SELECT0, 0);
    }
    return NULL;
}

static void test_of_two_simultaneous_claims_one_wins(void **state)
{
    pthread_t threads[2];

    assert_int_equal(pthread_create(&threads[0], NULL, claim_repeatedly, alice), 0);
    assert_int_equal(pthread_create(&threads[1], NULL, claim_repeatedly, bob), 0);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    for (unsigned round = 0; round < RACES; round++) {
        assert_true(!race.errors[0][round] || !race.errors[1][round]);
        assert_int_equal(race.errors[0][round] + race.errors[1][round], EBUSY);
    }
}

static void test_overflow_flags_are_cleared_only_by_the_counters_owner(void **state)
{
    use_policy("version: 1\ngrants: [{group: perf, profiles: [likwid]}]");
    assert_allowed(alice[0], SELECT0, INSTRUCTIONS);
    plant(0, OVERFLOW_SET, 0x3);
    assert_busy(bob[0], OVERFLOW_CONTROL, 0x3);
    assert_int_equal(inspect(0, OVERFLOW_STATUS), 0x3);
    assert_reaches(bob[0], OVERFLOW_CONTROL, 0x2);
    assert_int_equal(inspect(0, OVERFLOW_STATUS), 0x1);
    assert_reaches(alice[0], OVERFLOW_CONTROL, 0x3);
    assert_int_equal(inspect(0, OVERFLOW_STATUS), 0);
}

static void test_the_kernels_counters_are_busy(void **state)
{
    assert_reaches(alice[1], FIXED_CONTROL, 0);
    /* perf gives the watchdog fixed counter 1, and branches the first general counter. */
    switch_watchdog(true);
    int branches = start_perf_event(1, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

    assert_int_equal(inspect(1, FIXED_CONTROL), 0xb0);
    assert_int_equal(inspect(1, SELECT0) & 0xffff, 0xc4);
    assert_busy(alice[1], SELECT0, CYCLES);
    assert_busy(alice[1], COUNT0, 0);
    assert_busy(alice[1], FIXED_COUNT0 + 1, 0);
    assert_busy(alice[1], FIXED_CONTROL, 0);
    assert_busy(alice[1], GLOBAL_CONTROL, 0x3);
    assert_reaches(alice[1], GLOBAL_CONTROL, 0x3 | FIXED0 << 1);
    assert_allowed(alice[1], SELECT1, CYCLES);
    assert_allowed(alice[0], SELECT0, CYCLES);

    /* None of that has cost perf a count. */
    assert_shell("taskset -c 1 loop");
    assert_within_percent(read_perf_event(branches), LOOP_INSTRUCTIONS / 2, 1);
    close(branches);
    switch_watchdog(false);
    assert_reaches(alice[1], SELECT0, CYCLES);
    assert_reaches(alice[1], FIXED_CONTROL, 0);
}

static struct trial_result trial_of(int node, uint32_t msr, uint64_t value)
{
    struct trial_result result;

    assert_int_equal(ask_trial(node, (struct trial){value, msr, OP_WRITE}, &result), 0);
    return result;
}

/* Two users write at random, for the last third beside the watchdog. */
static void test_a_trial_foretells_each_write(void **state)
{
    static const struct {
        uint32_t msr;
        uint64_t bits;
    } targets[] = {
        {SELECT0, 1 << 22 | 1 << 20},   {SELECT1, 1 << 22}, {COUNT0, 0},
        {FIXED_CONTROL, 0x22},          {FIXED_COUNT0, 0},  {GLOBAL_CONTROL, 3 * FIXED0 | 3},
        {OVERFLOW_CONTROL, FIXED0 | 1}, {OFFCORE0, 1}};
    static const int errors[] = {
        [REASON_UNLISTED] = EACCES, [REASON_READ_ONLY] = EACCES,  [REASON_BITS] = EACCES,
        [REASON_BUSY] = EBUSY,      [REASON_KERNEL_BUSY] = EBUSY, [REASON_TAKEN_OVER] = 0};
    unsigned seen[COUNT_OF(errors)] = {0};

    srandom(1);
    for (unsigned round = 0; round < 600; round++) {
        const size_t target = random() % COUNT_OF(targets);
        const uint64_t value = ((uint64_t)random() << 32 | random()) & targets[target].bits;
        const bool by_alice = random() % 2;
        const int node = by_alice ? alice[0] : bob[0];

        if (round == 400)
            switch_watchdog(true);
        const struct verdict verdict = trial_of(node, targets[target].msr, value).verdict;

        assert_fails(ioctl_msr(node, targets[target].msr, value), errors[verdict.reason]);
        assert_int_equal(verdict.owner, verdict.reason != REASON_BUSY ? 0 : by_alice ? BOB : ALICE);
        seen[verdict.reason]++;
    }
    assert_true(seen[REASON_ALLOWED] && seen[REASON_BITS] && seen[REASON_BUSY] &&
                seen[REASON_KERNEL_BUSY]);
}

static void test_a_trial_claims_nothing_and_tells_only_what_decides(void **state)
{
    struct trial trial = {.operation = OP_WRITE + 1};

    assert_int_equal(trial_of(alice[0], SELECT0, INSTRUCTIONS).verdict.reason, REASON_ALLOWED);
    assert_int_equal(inspect(0, SELECT0), 0);
    assert_reaches(bob[0], SELECT0, CYCLES);
    assert_int_equal(trial_of(alice[0], SELECT0, INSTRUCTIONS).verdict.owner, BOB);
    assert_int_equal(trial_of(alice[0], SELECT0, INSTRUCTIONS | 1 << 20).verdict.owner, 0);

    assert_fails(ioctl(alice[0], ASK_TRIAL, NULL), EFAULT);
    assert_fails(ioctl(alice[0], ASK_TRIAL, &trial), EINVAL);
    trial = (struct trial){.byte = sizeof(struct trial_result)};
    assert_fails(ioctl(alice[0], ASK_TRIAL, &trial), EINVAL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_counter_is_its_starters_until_stopped),
        TEST(test_two_owners_count_side_by_side),
        TEST(test_a_refused_start_claims_nothing),
        TEST(test_fixed_counters_share_their_control),
        TEST(test_the_global_control_neither_stops_nor_resumes_anothers),
        TEST(test_an_offcore_filter_stays_while_its_writer_counts),
        TEST(test_ownership_survives_wrmsr_and_apply_until_released),
        TEST(test_root_is_not_bound),
        TEST(test_a_trial_foretells_each_write),
        TEST(test_a_trial_claims_nothing_and_tells_only_what_decides),
        TEST(test_of_two_simultaneous_claims_one_wins),
        TEST(test_the_kernels_counters_are_busy),
        TEST(test_overflow_flags_are_cleared_only_by_the_counters_owner),
    };

    return run_guest_tests(argc, argv, tests);
}
