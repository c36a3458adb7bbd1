/* What the gate notices when the kernel's own perf uses the counters of a guest that counts. The
 * tests named intel_* and amd_* need such a model; the others need a global control register. */
#include "counting.h"
#include "harness.h"
#include "opener.h"

#include "bpf/ask.h"
#include "gate/gate.h"
#include "report/events/event.h"
#include "util/cleanup.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define CPU 1
#define INSTRUCTIONS 0x4100c0
#define FIXED_CONTROL 0x38d
#define OFFCORE0 0x1a6
#define FIXED(index) (FIRST_FIXED_COUNTER + (index))
#define WATCHDOG "/proc/sys/kernel/nmi_watchdog"

static const struct vendor {
    uint32_t select, count, step, global, status, clear_status;
    uint64_t all_enabled;
} intel = {0x186, 0x4c1, 1, 0x38f, 0x38e, 0x390, 0x70000000f},
  amd = {0xc0010200, 0xc0010201, 2, 0xc0000301, 0xc0000300, 0xc0000302, 0x3f}, *vendor;

#define SELECT(counter) (vendor->select + (counter)*vendor->step)
#define COUNT(counter) (vendor->count + (counter)*vendor->step)
#define assert_allowed(node, msr, value) assert_fails(ioctl_msr(node, msr, value), 0)

static int alice, bob;
static double test_began;

static int answer(int node, unsigned long question, unsigned long argument)
{
    assert_int_equal(ioctl(node, question, argument), -1);
    assert_in_range(errno, ANSWER_BASE, ANSWER_BASE + ANSWER_LIMIT - 1);
    return errno - ANSWER_BASE;
}

#define state_of(node, counter) answer(node, ASK_COUNTER_STATE, counter)
#define takeovers(node) answer(node, ASK_TAKEOVERS, 0)

/* The verdicts with this reason that the test has added to the user's log, merged into one. */
static struct verdict logged(uid_t user, enum reason reason)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(batch_free) struct batch batch = {0};
    struct verdict all = {0};

    assert_int_equal(gate_open(&gate), 0);
    assert_int_equal(batch_read(&gate, user, &batch), 0);
    for (size_t i = 0; i < batch.event_count; i++) {
        const struct log_entry *entry = &batch.events[i].entry;

        if (entry->verdict.reason != reason || (double)entry->last_ns / 1e9 < test_began)
            continue;
        assert_int_equal(entry->cpu, CPU);
        all.reason = entry->verdict.reason;
        all.bits |= entry->verdict.bits;
        all.by_watchdog |= entry->verdict.by_watchdog;
    }
    return all;
}

#define logged_takeovers(user) logged(user, REASON_TAKEN_OVER).bits

/* No fixed counter can count branches, so perf takes general counter 0. */
static void let_perf_count_for_a_moment(void)
{
    close(start_perf_event(CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS));
}

static int open_raw_event(uint64_t config, uint64_t filter)
{
    struct perf_event_attr event = hardware_event(CPU, 0);

    event.type = PERF_TYPE_RAW;
    event.config = config;
    event.config1 = filter;
    int fd = open_perf_event(&event, -1, CPU);
    assert_true(fd >= 0);
    return fd;
}

static int start(void **state)
{
    if (!vendor) {
        vendor = shell("grep -q GenuineIntel /proc/cpuinfo") ? &amd : &intel;
        load_policy("", "version: 1\ngrants:\n  - {group: perf, profiles: [monitor, likwid]}\n");
        alice = open_msr_as(ALICE, CPU);
        bob = open_msr_as(BOB, CPU);
    }
    write_file(WATCHDOG, "0");
    pin_to_cpu(CPU);
    assert_shell("msrgate release --on 0-%d >/dev/null", CPU);
    for (unsigned counter = 0; counter < 4; counter++)
        plant(CPU, SELECT(counter), 0);
    if (vendor == &intel)
        plant(CPU, FIXED_CONTROL, 0);
    assert_allowed(alice, vendor->global, vendor->all_enabled);
    test_began = seconds_now();
    return 0;
}

static void test_a_counter_taken_for_a_moment_is_reported_and_free_again(void **state)
{
    int alices = takeovers(alice), bobs = takeovers(bob);

    assert_allowed(alice, SELECT(0), INSTRUCTIONS);
    assert_allowed(bob, SELECT(3), INSTRUCTIONS);
    assert_int_equal(state_of(alice, 0), COUNTER_YOURS);
    assert_int_equal(state_of(bob, 0), COUNTER_OTHER_USERS);
    close(start_perf_event(0, PERF_COUNT_HW_BRANCH_INSTRUCTIONS));
    assert_int_equal(takeovers(alice), alices);

    let_perf_count_for_a_moment();
    assert_int_not_equal(inspect(CPU, SELECT(0)), INSTRUCTIONS);
    assert_int_equal(logged_takeovers(ALICE), 1);
    assert_int_equal(takeovers(alice), alices + 1);
    assert_int_equal(state_of(alice, 0), 0);

    assert_int_equal(logged_takeovers(BOB), 0);
    assert_int_equal(takeovers(bob), bobs);
    assert_int_equal(state_of(bob, 3), COUNTER_YOURS);
    assert_written(ioctl_msr(bob, SELECT(0), INSTRUCTIONS), CPU, SELECT(0), INSTRUCTIONS);
}

static void test_a_task_that_brings_its_events_along_is_noticed_at_once(void **state)
{
    const struct perf_event_attr event = hardware_event(CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

    pin_to_cpu(0);
    AUTO_CLOSE int perf = open_perf_event(&event, 0, CPU);
    assert_true(perf >= 0);
    assert_allowed(alice, SELECT(0), INSTRUCTIONS);
    pin_to_cpu(CPU);
    assert_int_equal(state_of(alice, 0), COUNTER_PERFS);
    assert_int_equal(logged_takeovers(ALICE), 1);
}

/* The test makes the claim that a user could make by losing a race with perf. */
static void test_a_claim_that_crossed_with_perfs_is_reported(void **state)
{
    AUTO(gate_close) struct gate gate = {0};
    const struct cpu_record record = {.claims.general = {ALICE + 1}};
    int perf = start_perf_event(CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

    assert_int_equal(gate_open(&gate), 0);
    gate_unlock(&gate);
    assert_int_equal(bpf_map_update_elem(gate.maps[MAP_CPUS], &(int){CPU}, &record, BPF_F_LOCK), 0);
    close(perf);
    assert_int_equal(logged_takeovers(ALICE), 1);
}

static void test_restarting_a_paused_counter_disturbs_it(void **state)
{
    int before = takeovers(alice);

    assert_allowed(alice, SELECT(2), INSTRUCTIONS);
    assert_allowed(alice, vendor->global, vendor->all_enabled & ~0xcULL);
    /* As likwid does it, this one is programmed while the global control holds it stopped. */
    assert_allowed(alice, SELECT(3), INSTRUCTIONS);
    assert_allowed(alice, SELECT(1), INSTRUCTIONS);
    let_perf_count_for_a_moment();
    assert_int_equal(inspect(CPU, vendor->global), vendor->all_enabled);
    assert_int_equal(logged_takeovers(ALICE), 0xc);
    assert_int_equal(takeovers(alice), before + 2);
    assert_int_equal(state_of(alice, 2), COUNTER_YOURS | COUNTER_DISTURBED);
    assert_int_equal(state_of(alice, 1), COUNTER_YOURS);
    for (int round = 0; round < 3; round++) {
        assert_allowed(alice, vendor->global, vendor->all_enabled & ~4ULL);
        let_perf_count_for_a_moment();
    }
    assert_int_equal(takeovers(alice), before + 3);
    /* Another user may now write the control as it is. */
    assert_allowed(bob, vendor->global, vendor->all_enabled);

    assert_allowed(alice, SELECT(2), 0);
    assert_allowed(alice, SELECT(2), INSTRUCTIONS);
    assert_int_equal(state_of(alice, 2), COUNTER_YOURS);
    assert_int_equal(state_of(alice, 3), COUNTER_YOURS | COUNTER_DISTURBED);
}

static void test_perfs_interrupt_restarts_a_paused_counter_too(void **state)
{
    struct perf_event_attr event = hardware_event(CPU, PERF_COUNT_HW_INSTRUCTIONS);

    event.sample_period = LOOP_INSTRUCTIONS / 10;
    AUTO_CLOSE int perf = open_perf_event(&event, -1, CPU);
    assert_true(perf >= 0);
    assert_allowed(alice, SELECT(3), INSTRUCTIONS);
    assert_allowed(alice, vendor->global, vendor->all_enabled & ~8ULL);
    assert_int_equal(state_of(alice, 3), COUNTER_YOURS);
    while (inspect(CPU, vendor->global) != vendor->all_enabled && seconds_now() < test_began + 20)
        run_instructions(LOOP_INSTRUCTIONS / 10);
    assert_int_equal(state_of(alice, 3), COUNTER_YOURS | COUNTER_DISTURBED);
    assert_int_equal(logged_takeovers(ALICE), 8);
}

static void test_zeroing_for_rdpmc_disturbs_a_counter_that_perf_once_used(void **state)
{
    struct perf_event_attr event = hardware_event(CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    const uint64_t high = 1ULL << 40;

    let_perf_count_for_a_moment();
    for (unsigned counter = 0; counter < 4; counter += 3) {
        assert_allowed(alice, COUNT(counter), high);
        assert_allowed(alice, SELECT(counter), INSTRUCTIONS);
    }
    event.disabled = 1;
    AUTO_CLOSE int perf = open_perf_event(&event, 0, CPU);
    void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, perf, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    /* The kernel zeroes when it switches to this process. */
    assert_shell("true");
    munmap(page, 4096);
    assert_true(inspect(CPU, COUNT(0)) < high && inspect(CPU, COUNT(3)) > high);
    assert_int_equal(logged_takeovers(ALICE), 1);
    assert_int_equal(state_of(alice, 0), COUNTER_YOURS | COUNTER_DISTURBED);
}

static void test_only_its_owner_clears_a_counters_overflow_flag(void **state)
{
    assert_allowed(alice, COUNT(3), (1ULL << 48) - 1000);
    assert_allowed(alice, SELECT(3), INSTRUCTIONS);
    run_instructions(100000);
    assert_true(inspect(CPU, vendor->status) & 8);
    assert_refused(ioctl_msr(bob, vendor->clear_status, 0xf), EBUSY, CPU, vendor->status);
    assert_allowed(bob, vendor->clear_status, 0x7);

    int perf = start_perf_event(CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    assert_refused(ioctl_msr(alice, vendor->clear_status, 0x9), EBUSY, CPU, vendor->status);
    close(perf);
    assert_allowed(alice, vendor->clear_status, 0x9);
    assert_false(inspect(CPU, vendor->status) & 8);
}

static void test_the_watchdog_is_told_from_perf(void **state)
{
    const unsigned counter = vendor == &intel ? FIXED(1) : 0;
    const uint32_t control = vendor == &intel ? FIXED_CONTROL : SELECT(0);
    int perf = start_perf_event(CPU, PERF_COUNT_HW_CPU_CYCLES);

    assert_int_equal(state_of(alice, counter), COUNTER_PERFS);
    assert_refused(ioctl_msr(alice, control, 0), EBUSY, CPU, control);
    assert_int_equal(logged(ALICE, REASON_KERNEL_BUSY).bits, 1ULL << counter);
    assert_false(logged(ALICE, REASON_KERNEL_BUSY).by_watchdog);
    close(perf);

    write_file(WATCHDOG, "1");
    assert_int_equal(state_of(alice, counter), COUNTER_PERFS | COUNTER_WATCHDOGS);
    assert_refused(ioctl_msr(alice, control, 0), EBUSY, CPU, control);
    assert_true(logged(ALICE, REASON_KERNEL_BUSY).by_watchdog);
    write_file(WATCHDOG, "0");
    assert_allowed(alice, control, 0);
}

static void test_questions_are_for_confined_users_and_are_no_refusals(void **state)
{
    AUTO_CLOSE int root = open_msr(CPU);

    assert_int_equal(access(ANSWERS_PATH, F_OK), 0);
    assert_fails(ioctl(root, ASK_TAKEOVERS, 0), ENOTTY);
    assert_int_equal(state_of(alice, FIXED(FIXED_COUNTERS - 1)), 0);
    assert_fails(ioctl(alice, ASK_COUNTER_STATE, FIRST_UNIT_COUNTER + UNITS), EINVAL);
    assert_fails(ioctl(alice, ASK_COUNTER_STATE, 1ULL << 32), EINVAL);
    assert_int_equal(logged(ALICE, REASON_UNCHECKABLE).reason, 0);
    assert_fails(ioctl(alice, ASK_TAKEOVERS + 1, 0), EOPNOTSUPP);
    assert_int_equal(logged(ALICE, REASON_UNCHECKABLE).reason, REASON_UNCHECKABLE);
}

static void intel_one_fixed_counter_of_perfs_ends_all_others(void **state)
{
    assert_allowed(alice, FIXED_CONTROL, 0x002);
    assert_allowed(bob, FIXED_CONTROL, 0x202);
    let_perf_count_for_a_moment();
    assert_int_equal(state_of(alice, FIXED(0)), COUNTER_YOURS);

    close(start_perf_event(CPU, PERF_COUNT_HW_CPU_CYCLES));
    assert_int_equal(inspect(CPU, FIXED_CONTROL), 0);
    assert_int_equal(logged_takeovers(ALICE), 1ULL << FIXED(0));
    assert_int_equal(logged_takeovers(BOB), 1ULL << FIXED(2));
}

static void intel_an_overwritten_filter_disturbs_its_writers_counters(void **state)
{
    assert_allowed(alice, OFFCORE0, 0x10001);
    assert_allowed(alice, SELECT(3), 0x4101b7);
    assert_allowed(bob, SELECT(2), INSTRUCTIONS);
    let_perf_count_for_a_moment();
    close(open_raw_event(0x01bb, 0x10002)); /* uses the other offcore register */
    assert_int_equal(state_of(alice, 3), COUNTER_YOURS);

    close(open_raw_event(0x01b7, 0x10002));
    assert_int_equal(inspect(CPU, OFFCORE0), 0x10002);
    assert_int_equal(logged_takeovers(ALICE), 8);
    assert_int_equal(logged_takeovers(BOB), 0);
}

static void amd_an_event_on_a_pair_takes_both_counters(void **state)
{
    assert_allowed(alice, SELECT(1), INSTRUCTIONS);
    int perf = open_raw_event(0xff03, 0);

    assert_int_not_equal(inspect(CPU, SELECT(1)), INSTRUCTIONS);
    assert_int_equal(logged_takeovers(ALICE), 2);
    assert_refused(ioctl_msr(alice, SELECT(1), INSTRUCTIONS), EBUSY, CPU, SELECT(1));
    close(perf);
    assert_written(ioctl_msr(alice, SELECT(1), INSTRUCTIONS), CPU, SELECT(1), INSTRUCTIONS);
}

static void amd_a_pair_leaves_the_neighbour_of_a_plain_event_alone(void **state)
{
    struct perf_event_attr pinned = hardware_event(CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

    pinned.pinned = 1;
    AUTO_CLOSE int plain = open_perf_event(&pinned, -1, CPU);
    AUTO_CLOSE int paired = open_raw_event(0xff03, 0);
    unsigned perfs = 0;

    assert_true(plain >= 0);
    for (unsigned counter = 0; counter < 6; counter++)
        perfs += state_of(alice, counter) == COUNTER_PERFS;
    assert_int_equal(perfs, 3);
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_counter_taken_for_a_moment_is_reported_and_free_again),
        TEST(test_a_task_that_brings_its_events_along_is_noticed_at_once),
        TEST(test_a_claim_that_crossed_with_perfs_is_reported),
        TEST(test_restarting_a_paused_counter_disturbs_it),
        TEST(test_perfs_interrupt_restarts_a_paused_counter_too),
        TEST(test_zeroing_for_rdpmc_disturbs_a_counter_that_perf_once_used),
        TEST(test_only_its_owner_clears_a_counters_overflow_flag),
        TEST(test_the_watchdog_is_told_from_perf),
        TEST(test_questions_are_for_confined_users_and_are_no_refusals),
        TEST(intel_one_fixed_counter_of_perfs_ends_all_others),
        TEST(intel_an_overwritten_filter_disturbs_its_writers_counters),
        TEST(amd_an_event_on_a_pair_takes_both_counters),
        TEST(amd_a_pair_leaves_the_neighbour_of_a_plain_event_alone),
    };

    return run_guest_tests(argc, argv, tests);
}
