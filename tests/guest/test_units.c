/* Who owns what a package or an L3 cache shares. CPUs 0 and 1 lie in one package and CPU 2 in
 * another. intel_* needs --model skylake-sp, rapids_* sapphire-rapids, and amd_* genoa with an L3
 * cache for each CPU. */
#include "cgroups.h"
#include "counter_writes.h"
#include "counting.h"
#include "jobs.h"
#include "opener.h"
#include "scenario.h"

#include "tests/fixtures/discovery_table.h"
#include "util/cleanup.h"

#include <string.h>

#define GLOBAL 0x700
#define FREEZE (1ULL << 63)
#define THAW (1ULL << 61)
#define CLOCK_SELECT 0x703
#define CLOCK_COUNT 0x704
#define PCU_SELECT 0x711
#define BOX0 0xe00
#define SELECT0 0xe01
#define FILTER0 0xe06
#define COUNT1 0xe09
#define BOX5_SELECT 0xe51
#define ON 0x400000
#define READS (ON | 0x350)
#define WRITES (ON | 0xc50)
#define RDT_SELECT 0xc8d
#define RDT_CLASS 0xc8f

/* alice is on CPU 0. bob is beside her, and far away in the other package. */
static int alice, bob, far_bob;

static int start(void **state)
{
    static bool loaded;

    /* A test that failed in an earlier run, as in `make test-guards`, may have left these. */
    if (!loaded)
        assert_shell("{ umount /sys/fs/resctrl; umount /sys/bus/pci/devices; rmmod intel_uncore; "
                     "wrmsr -a %d %llu; } 2>/dev/null; true",
                     GLOBAL, THAW);
    if (!loaded)
        use_policy("version: 1\ngrants:\n- {group: perf, profiles: [uncore, rdt]}\n- {user: carol, "
                   "profiles: [energy]}\n");
    loaded = true;
    alice = open_msr_as(ALICE, 0);
    bob = open_msr_as(BOB, 1);
    far_bob = open_msr_as(BOB, 2);
    return 0;
}

static int end(void **state)
{
    close(alice);
    close(bob);
    close(far_bob);
    assert_length(member_at(report("status"), "/0/owners"), 0);
    return 0;
}

static bool rises(unsigned cpu, uint32_t count)
{
    const uint64_t before = inspect(cpu, count);

    usleep(1000);
    return inspect(cpu, count) != before;
}

static void intel_a_package_has_one_owner_for_its_boxes(void **state)
{
    assert_reaches(alice, SELECT0, READS);
    assert_busy(bob, SELECT0, 0);
    assert_busy(bob, BOX5_SELECT, WRITES);
    assert_busy(bob, COUNT1, 7);
    assert_busy(bob, FILTER0, 0x3b);
    assert_busy(bob, BOX0, 0x100);
    assert_fields(member_at(report("status"), "/0/owners/0"),
                  "{'counter': 'cache-boxes', 'user': 'alice'}");
    assert_reaches(far_bob, SELECT0, WRITES);
    assert_reaches(bob, PCU_SELECT, ON);

    assert_reaches(alice, BOX5_SELECT, READS);
    assert_reaches(alice, SELECT0, 0);
    assert_busy(bob, SELECT0, WRITES);
    assert_reaches(alice, BOX5_SELECT, 0);
    assert_reaches(bob, COUNT1, 7);
    assert_reaches(bob, FILTER0, 0x3b);
    assert_reaches(bob, BOX0, 0x100);
    assert_reaches(bob, BOX0, 0);
    assert_reaches(bob, SELECT0, WRITES);
    assert_shell(AS(bob) "msrgate release >/dev/null");
    assert_int_equal(inspect(0, SELECT0) | inspect(2, SELECT0) | inspect(0, PCU_SELECT), 0);
}

static void intel_a_reset_of_the_box_ends_the_claim(void **state)
{
    assert_reaches(alice, SELECT0, READS);
    assert_allowed(alice, BOX0, 0x2);
    assert_busy(bob, SELECT0, 0);
    assert_allowed(alice, BOX0, 0x1);
    assert_int_equal(inspect(0, SELECT0), 0);
    assert_reaches(bob, SELECT0, 0);
}

static void intel_nobody_freezes_or_thaws_anothers_counts(void **state)
{
    assert_reaches(alice, CLOCK_SELECT, ON);
    assert_busy(bob, GLOBAL, FREEZE);
    assert_true(rises(0, CLOCK_COUNT));
    assert_allowed(bob, GLOBAL, THAW);
    assert_allowed(far_bob, GLOBAL, FREEZE);
    assert_allowed(far_bob, GLOBAL, THAW);

    assert_allowed(alice, GLOBAL, FREEZE);
    assert_allowed(alice, GLOBAL + 1, 0);
    assert_busy(bob, GLOBAL, THAW);
    assert_false(rises(0, CLOCK_COUNT));
    assert_shell(AS(alice) "msrgate release >/dev/null");
    assert_reaches(bob, CLOCK_SELECT, ON);
    assert_true(rises(0, CLOCK_COUNT));
    assert_reaches(bob, CLOCK_SELECT, 0);
}

static void intel_root_ends_a_claim(void **state)
{
    assert_reaches(alice, SELECT0, READS);
    assert_shell(
        "msrgate release --on 2 >/dev/null; msrgate release --on 1 --counter pcu >/dev/null");
    assert_busy(bob, SELECT0, 0);
    assert_says(0, "msrgate release --on 1 --counter cache-boxes", "alice");
    assert_reaches(bob, SELECT0, 0);
}

static void intel_restore_stops_and_frees_the_boxes(void **state)
{
    plant(0, FILTER0, 0x11);
    assert_shell("msrgate save /tmp/saved >/dev/null");
    assert_reaches(alice, FILTER0, 0x3b);
    assert_reaches(alice, BOX5_SELECT, READS);
    assert_allowed(alice, GLOBAL, FREEZE);
    assert_reaches(far_bob, SELECT0, WRITES);
    assert_shell("msrgate restore /tmp/saved >/dev/null");
    assert_int_equal(inspect(0, FILTER0), 0x11);
    assert_int_equal(inspect(0, BOX5_SELECT) | inspect(2, SELECT0), 0);
    assert_reaches(bob, CLOCK_SELECT, ON);
    assert_true(rises(0, CLOCK_COUNT));
    assert_reaches(bob, CLOCK_SELECT, 0);
    plant(0, FILTER0, 0);
}

static void intel_a_job_writes_only_what_it_wholly_holds(void **state)
{
    mount_cgroups();
    assert_shell(
        "msrgate grant part --user carol --cgroup /part --profile uncore --cpus 1 2>/dev/null");
    AUTO_CLOSE int part = open_in("/part", CAROL, 1);
    uint64_t value;

    assert_outcome(part, SELECT0, READS, EACCES);
    assert_fails(pread_msr(part, SELECT0, &value), 0);
    assert_shell("msrgate revoke part && msrgate grant whole --user carol --cgroup /whole "
                 "--profile uncore --cpus 0-1");
    AUTO_CLOSE int whole = open_in("/whole", CAROL, 1);

    assert_reaches(whole, FILTER0, 0x3b);
    assert_reaches(whole, SELECT0, READS);
    assert_allowed(whole, GLOBAL, FREEZE);
    assert_reaches(far_bob, SELECT0, WRITES);
    assert_busy(alice, SELECT0, 0);
    assert_shell("msrgate revoke whole");
    assert_no_jobs();
    assert_int_equal(inspect(0, SELECT0) | inspect(0, FILTER0), 0);
    assert_int_equal(inspect(2, SELECT0), WRITES);
    assert_reaches(alice, SELECT0, READS);
    assert_true(rises(0, COUNT1 - 1));
    assert_reaches(alice, SELECT0, 0);
    assert_reaches(far_bob, SELECT0, 0);
}

static void intel_stat_leaves_anothers_boxes(void **state)
{
    assert_reaches(bob, BOX5_SELECT, WRITES);
    assert_mentions(shell_output(AS(alice) "msrgate stat -e memory-read -- true 2>&1 || true"),
                    "another user");
    assert_int_equal(inspect(0, BOX5_SELECT), WRITES);
    assert_reaches(bob, BOX5_SELECT, 0);
}

static void intel_rdt_yields_to_resctrl_and_keeps_the_class(void **state)
{
    assert_outcome(alice, RDT_CLASS, 1ULL << 32, EACCES);
    assert_shell("mount -t resctrl resctrl /sys/fs/resctrl");
    assert_busy(alice, RDT_SELECT, 1);
    assert_shell("umount /sys/fs/resctrl");
    assert_reaches(alice, RDT_SELECT, 2);
    assert_busy(bob, RDT_SELECT, 1);
    assert_reaches(alice, RDT_SELECT, 0);
}

static void intel_perf_keeps_its_unit_and_its_takeover_is_logged(void **state)
{
    assert_shell("modprobe intel_uncore");
    const struct perf_event_attr clock = {
        .size = sizeof(clock),
        .type = (uint32_t)atoi(shell_output("cat /sys/bus/event_source/devices/uncore_pcu/type"))};

    assert_reaches(alice, PCU_SELECT + 3, ON);
    const int event = open_perf_event(&clock, -1, 1);

    assert_true(event >= 0);
    assert_non_null(element_with(log_of(ALICE), "reason", "taken-over"));
    assert_busy(alice, PCU_SELECT + 2, ON);
    assert_busy(alice, GLOBAL, FREEZE);
    assert_reaches(far_bob, PCU_SELECT + 2, 0);
    assert_reaches(alice, SELECT0, 0);
    close(event);
    assert_reaches(alice, PCU_SELECT + 3, 0);
    assert_allowed(alice, GLOBAL, FREEZE);
    assert_allowed(alice, GLOBAL, THAW);
    assert_shell("rmmod intel_uncore");
}

static void intel_run_says_each_cause_once(void **state)
{
    const char *said = shell_output(
        AS(carol) "msrgate run -- sh -c 'for msr in 0xe01 0xe11 0x700 0xa40 0xa60; do wrmsr $msr "
                  "0; done; rdmsr 0xe08; true' 2>&1 | grep ^msrgate: | cut -d ';' -f 2");

    assert_string_equal(said,
                        " the profile `uncore` is missing, or lacks it on this machine (said once "
                        "for all its registers)\n"
                        " no profile has this part of the uncore (said once for all such parts)\n");
    said = shell_output(AS(alice) "msrgate run --merge -- sh -c 'wrmsr 0xe01 0x500350; wrmsr 0xe51 "
                                  "0x500350' 2>&1 | grep -c 'merged.*bit 20'");
    assert_string_equal(said, "1\n");
    assert_int_equal(inspect(0, BOX5_SELECT), READS);
    assert_shell(AS(alice) "msrgate release >/dev/null");
}

static void rapids_any_event_claims_the_boxes(void **state)
{
    assert_reaches(alice, 0x2002, 0x350);
    assert_busy(bob, 0x2232, 0xc50);
    assert_busy(bob, 0x2000, 0x1);
    assert_busy(bob, 0x2ff0, 0x1);
    assert_reaches(bob, 0x2ff0, 0);
    assert_reaches(alice, 0x2000, 0x1); /* this bit clears the selects of older boxes */
    assert_busy(bob, 0x2002, 0);
    assert_allowed(alice, 0x2000, 0x100);
    assert_reaches(bob, 0x2232, 0xc50);
    assert_reaches(bob, 0x2232, 0);
    assert_reaches(bob, 0x2ff0, 0x1);
    assert_reaches(bob, 0x2ff0, 0);
}

/* QEMU has no such PCI device, so plain files take the place of sysfs's. */
static void rapids_the_pcu_is_where_the_discovery_table_says(void **state)
{
    struct table_device device = usual_table_device();
    const uint64_t table[][4] = {
        {TABLE_HEADER(2), 0x2ff0}, {USUAL_BOX, 0x2fc0, PCU_TYPE}, {USUAL_BOX, 0x202, PCU_TYPE}};

    assert_outcome(alice, 0x2fc2, 0x1, EACCES);
    memcpy(device.table, table, sizeof(table));
    assert_shell("mount -t tmpfs none /sys/bus/pci/devices");
    assert_int_equal(write_table_device("/sys/bus/pci/devices/0000:00:03.1", &device), 0);
    assert_shell("msrgate apply >/dev/null");

    assert_outcome(alice, 0x204, 0x1, EACCES);
    assert_outcome(alice, 0x2fc2, 0x100001, EACCES);
    assert_outcome(alice, 0x2fc8, 1ULL << 48, EACCES);
    assert_outcome(alice, 0x2fc0, 0x2, EACCES);
    assert_reaches(alice, 0x2fc2, 0x1);
    assert_reaches(alice, 0x2fc8, 7);
    assert_reaches(alice, 0x2fc0, 0x1);
    assert_busy(bob, 0x2fc5, 0x2);
    assert_reaches(far_bob, 0x2fc5, 0x2);
    assert_shell(AS(bob) "msrgate release >/dev/null");
    assert_int_equal(inspect(2, 0x2fc5), 0);
    assert_shell(AS(alice) "msrgate release >/dev/null");

    assert_shell("msrgate grant whole --user carol --profile uncore --cpus 0-1");
    AUTO_CLOSE int carol = open_msr_as(CAROL, 1);

    assert_reaches(carol, 0x2fc3, 0x1);
    assert_shell("msrgate revoke whole");
    assert_int_equal(inspect(0, 0x2fc2) | inspect(0, 0x2fc3) | inspect(0, 0x2fc0), 0);
    assert_shell("umount /sys/bus/pci/devices");
}

static void amd_each_unit_has_its_own_scope_and_enable_bit(void **state)
{
    const uint64_t lookups = 0x300c0000040ff04;
    AUTO_CLOSE int near_bob = open_msr_as(BOB, 0);

    assert_reaches(alice, 0xc0010230, lookups);
    assert_busy(near_bob, 0xc0010232, lookups);
    assert_reaches(bob, 0xc0010232, lookups);

    assert_reaches(alice, 0xc0010240, ON);
    assert_busy(bob, 0xc0010242, ON);
    assert_reaches(far_bob, 0xc0010242, ON);

    assert_reaches(alice, 0xc0010800, 0x10a);
    assert_reaches(bob, 0xc0010800, 0x20a);
    assert_reaches(alice, 0xc0010800, 0x8000010a);
    assert_busy(bob, 0xc001085e, 0x8000020a);
    assert_busy(bob, 0xc001085f, 5);
    assert_reaches(far_bob, 0xc001085f, 5);
    assert_shell(AS(alice) "msrgate release >/dev/null && " AS(bob) "msrgate release >/dev/null");
    assert_int_equal(inspect(0, 0xc0010230) | inspect(1, 0xc0010232) | inspect(0, 0xc0010800), 0);
}

static void amd_a_job_that_holds_an_l3_cache_writes_only_that(void **state)
{
    assert_shell("msrgate grant ccx --user carol --profile uncore --cpus 1 2>/dev/null");
    AUTO_CLOSE int carol = open_msr_as(CAROL, 1);

    assert_reaches(carol, 0xc0010230, 0x300c0000040ff04);
    assert_outcome(carol, 0xc0010240, ON, EACCES);
    assert_shell("msrgate revoke ccx");
    assert_int_equal(inspect(1, 0xc0010230), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, end)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(intel_a_package_has_one_owner_for_its_boxes),
        TEST(intel_a_reset_of_the_box_ends_the_claim),
        TEST(intel_nobody_freezes_or_thaws_anothers_counts),
        TEST(intel_root_ends_a_claim),
        TEST(intel_restore_stops_and_frees_the_boxes),
        TEST(intel_a_job_writes_only_what_it_wholly_holds),
        TEST(intel_stat_leaves_anothers_boxes),
        TEST(intel_rdt_yields_to_resctrl_and_keeps_the_class),
        TEST(intel_run_says_each_cause_once),
        TEST(intel_perf_keeps_its_unit_and_its_takeover_is_logged),
        TEST(rapids_any_event_claims_the_boxes),
        TEST(rapids_the_pcu_is_where_the_discovery_table_says),
        TEST(amd_each_unit_has_its_own_scope_and_enable_bit),
        TEST(amd_a_job_that_holds_an_l3_cache_writes_only_that),
    };

    return run_guest_tests(argc, argv, tests);
}
