/* Access can be taken away whatever else is wrong, and a job's registers come back however its
 * grant ends. Needs --model skylake-sp. Ends with no gate. */
#include "counting.h"
#include "harness.h"
#include "jobs.h"
#include "opener.h"
#include "stepper.h"

#include "bpf/ruleset_cache.h"
#include "compile/draft.h"
#include "gate/acl.h"
#include "tools/change/change.h"
#include "util/cleanup.h"

#include <signal.h>
#include <string.h>

#define SCRATCH 0x20e
#define SELECT0 0x186
#define APERF 0xe8
#define INSTRUCTIONS 0x4100c0
#define BEFORE_THE_JOB 0x1105
#define FIRST_STRANGER 50000

#define NARROW_POLICY                        \
    "version: 1\n"                           \
    "grants:\n"                              \
    "  - {user: bob, profiles: [monitor]}\n" \
    "  - {user: alice, registers: [{msr: 0x20e, write: 0xff00, unsafe: true}]}\n"
#define POLICY NARROW_POLICY "  - {user: carol, registers: [{msr: 0xe8}]}\n"

#define FILL_BLOCKS "mount -o remount,size=1m /run && ! cat /dev/zero >>/run/filler 2>/dev/null"
#define FILL_INODES                                                  \
    "mount -o remount,nr_inodes=32 /run && mkdir -p /run/filler && " \
    "{ n=0; while true >/run/filler/$$.$n; do n=$((n + 1)); done 2>/dev/null; }"
#define MAKE_ROOM "mount -o remount,rw,size=50%%,nr_inodes=100000 /run && rm -rf /run/filler"

/* Descriptors of CPU 1. */
static int alice = -1, bob = -1, carol = -1;

static void close_descriptors(void)
{
    close(alice);
    close(bob);
    close(carol);
    alice = bob = carol = -1;
}

static bool can_read(int node)
{
    uint64_t value;

    if (pread_msr(node, APERF, &value) == 0)
        return true;
    assert_int_equal(errno, EACCES);
    return false;
}

/* alice's job has changed a register, and left a counter running. */
static int start_job(void **state)
{
    switch_watchdog(false);
    plant(1, SELECT0, 0);
    plant(1, SCRATCH, BEFORE_THE_JOB);
    if (shell("test -e " LIVE_PLAN_PATH " && grep -qs 'carol.*0xe8' " POLICY_PATH))
        use_policy(POLICY);
    assert_shell("msrgate grant job --user alice --profile monitor --cpus 1");
    alice = open_msr_as(ALICE, 1);
    bob = open_msr_as(BOB, 1);
    carol = open_msr_as(CAROL, 1);
    assert_written(ioctl_msr(alice, SCRATCH, 0x2200), 1, SCRATCH, 0x2200);
    assert_fails(ioctl_msr(alice, SELECT0, INSTRUCTIONS), 0);
    assert_fails(ioctl_msr(bob, SELECT0, 0), EBUSY);
    assert_true(can_read(alice) && can_read(carol));
    return 0;
}

static int clean_up(void **state)
{
    close_descriptors();
    return shell(MAKE_ROOM " && { test ! -e /run/msrgate/jobs/job.job || msrgate revoke job; }");
}

static void assert_registers_are_back(void)
{
    assert_int_equal(inspect(1, SCRATCH), BEFORE_THE_JOB);
    assert_int_equal(inspect(1, SELECT0), 0);
}

static void assert_job_has_ended(void)
{
    assert_false(can_read(alice));
    assert_registers_are_back();
    assert_fails(ioctl_msr(bob, SELECT0, 0), 0);
}

static void assert_carol_is_out(void)
{
    assert_false(can_read(carol));
    assert_says(127, AS(carol) "rdmsr -p 1 0xe8", "open: Permission denied");
}

/* `hotplug` derives a plan from the one in force, as `grant` and `revoke` do. */
static void assert_nothing_comes_back(void)
{
    assert_shell(MAKE_ROOM " && msrgate hotplug");
    assert_job_has_ended();
    assert_carol_is_out();
    assert_false(users_see_job("job"));
}

static void take_access_away_after(const char *filling)
{
    assert_shell("%s", filling);
    assert_says(1, "msrgate grant other --user mallory --profile monitor", "No space left");
    assert_says(127, AS(mallory) "rdmsr 0xe8", "open: Permission denied");
    assert_says(0, "msrgate revoke job", "cannot write /run/msrgate/live: No space left");
    assert_job_has_ended();
    assert_no_jobs();
    assert_false(users_see_job("job"));

    write_file(POLICY_PATH, NARROW_POLICY);
    assert_shell("%s", filling);
    assert_says(0, "msrgate apply", "No space left");
    assert_carol_is_out();
    assert_says(1, AS(carol) "msrgate stat -- true", "grants you nothing");
    assert_nothing_comes_back();
}

static void test_run_has_no_free_block(void **state)
{
    take_access_away_after(FILL_BLOCKS);
}

static void test_run_has_no_free_inode(void **state)
{
    take_access_away_after(FILL_INODES);
}

static void test_run_is_read_only(void **state)
{
    write_file(POLICY_PATH, NARROW_POLICY);
    assert_shell("mount -o remount,ro /run");
    assert_shell("msrgate unlock alice && msrgate release --on 1 | grep -q released");
    assert_says(1, "msrgate revoke job", "cannot remove /run/msrgate/jobs/job.job");
    assert_job_has_ended();
    assert_says(0, "msrgate apply", "users' commands cannot see the plan in force");
    assert_carol_is_out();
    assert_says(1, AS(alice) "msrgate stat -- true", "cannot tell what is granted");
    assert_says(1, AS(carol) "msrgate doctor", "is out of date");

    assert_null(strstr(shell_output(MAKE_ROOM " && msrgate status"), "for job"));
    assert_false(users_see_job("job"));
    assert_nothing_comes_back();
}

/* A policy can take access away with more rules than it had. */
static void test_a_plan_that_outgrows_its_file(void **state)
{
    write_file(POLICY_PATH, NARROW_POLICY);
    assert_shell("for user in $(seq 5000 5020); do "
                 "echo \"  - {user: $user, profiles: [energy]}\"; done >>" POLICY_PATH);
    assert_shell(FILL_BLOCKS);
    assert_says(0, "msrgate apply", "users' commands cannot see the plan in force");
    assert_carol_is_out();
    assert_says(1, AS(carol) "msrgate stat -- true", "cannot tell what is granted");
    assert_says(0, "msrgate revoke job", "users' commands cannot see the plan in force");
    assert_nothing_comes_back();
}

static void test_the_saved_registers_are_lost(void **state)
{
    assert_shell("rm -r /run/msrgate/jobs");
    assert_says(1, "msrgate revoke job", "its saved registers are lost");
    assert_false(can_read(alice));
    assert_false(users_see_job("job"));
    assert_int_equal(inspect(1, SELECT0), 0);
    assert_fails(ioctl_msr(bob, SELECT0, 0), 0);
}

static void test_the_account_no_longer_resolves(void **state)
{
    assert_shell("sed -i s/^alice:/#alice:/ /etc/passwd");
    int status = shell("msrgate revoke job");

    assert_shell("sed -i s/^#alice:/alice:/ /etc/passwd");
    assert_int_equal(status, 0);
    assert_job_has_ended();
}

static void test_an_acl_cannot_be_set(void **state)
{
    assert_shell("msrgate grant other --user mallory --profile energy --cpus 1");
    assert_says(1,
                "unshare -m sh -c 'mount -o remount,bind,ro /dev && "
                "{ msrgate revoke job; msrgate revoke other; }'",
                "cannot set the ACL of /dev/cpu/1/msr");
    assert_job_has_ended();
    assert_no_jobs();
    assert_says(127, AS(mallory) "rdmsr -p 1 0x611", "Operation not permitted");
}

static void test_unload_is_refused_or_forced(void **state)
{
    assert_says(1, "msrgate unload", "not unloaded");
    assert_true(can_read(alice));
    assert_int_equal(inspect(1, SELECT0), INSTRUCTIONS);

    assert_shell("msrgate grant second --user alice --profile monitor --cpus 1 && " FILL_BLOCKS);
    assert_says(0, "msrgate unload --force", "the gate is closed");
    assert_false(can_read(alice));
    assert_registers_are_back();
    assert_no_jobs();
    use_policy(POLICY);
    assert_job_has_ended();
}

/* The first rename of `unload` comes between the end of the grants and the restoring. */
static void test_a_killed_unload_is_finished_later(void **state)
{
    int status;

    close_descriptors();
    pid_t child = steps_start("unload");
    for (const char *name; (name = steps_next(child, &status));) {
        if (strcmp(name, "rename") == 0)
            kill(child, SIGKILL);
    }
    assert_int_equal(exit_status(status), 128 + SIGKILL);
    assert_int_equal(inspect(1, SCRATCH), 0x2200);
    assert_shell("msrgate apply");
    assert_says(127, AS(alice) "rdmsr -p 1 0xe8", "pread: Permission denied");

    assert_shell("msrgate revoke unknown");
    assert_registers_are_back();
}

static void test_unload_with_the_last_generations_and_a_read_only_run(void **state)
{
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    gate.generation += MAX_GENERATION / 2 / 1024 * 1024;
    assert_int_equal(change_plan(&gate, &gate.plan), 0);
    gate_unlock(&gate);
    assert_says(1, "msrgate grant other --user mallory --profile monitor", "too many policy");

    /* A read-only /run keeps `unload` from clearing up, but not from ending the gate. */
    close_descriptors();
    assert_shell("mount -o remount,ro /run");
    assert_says(1, "msrgate unload", "no gate is in force, but cannot remove");
    assert_registers_are_back();
    assert_says(127, AS(bob) "rdmsr 0xe8", "open: Permission denied");
    assert_says(1, AS(bob) "msrgate stat -- true", "cannot tell what is granted");
    assert_shell(MAKE_ROOM " && msrgate unload && test ! -e /run/msrgate");
}

/* A policy cannot name so many users, and as many jobs would take too long to start. */
static void crowd_the_nodes(void)
{
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    AUTO(draft_free) struct plan_draft draft = draft_from(&gate.plan);
    struct plan_grant grant = {.cpus = cpuset_all(), .kind = SUBJECT_USER};

    for (size_t user = most_admitted(&gate.plan, 2); user < MAX_ADMITTED; user++) {
        grant.id = (uint32_t)(FIRST_STRANGER + user);
        plan_add_grant(&draft, &grant, "", "");
        plan_add_binding(&draft, &grant.cpus, 0);
    }
    assert_int_equal(change_plan(&gate, &draft.plan), 0);
}

static void test_a_node_has_room_for_so_many_users(void **state)
{
    crowd_the_nodes();
    AUTO_CLOSE int last = open_msr_as(FIRST_STRANGER + MAX_ADMITTED - 1, 1);

    assert_true(can_read(last));
    assert_says(1, "msrgate grant other --user mallory --profile energy --cpus 1",
                "8188 users and groups would be granted one CPU");
    assert_says(127, AS(mallory) "rdmsr -p 1 0x611", "open: Permission denied");
    assert_shell("test ! -e /run/msrgate/jobs/other.job");
    use_policy(POLICY);
    assert_false(can_read(last));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_job, clean_up)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_run_has_no_free_block),
        TEST(test_run_has_no_free_inode),
        TEST(test_run_is_read_only),
        TEST(test_a_plan_that_outgrows_its_file),
        TEST(test_the_saved_registers_are_lost),
        TEST(test_the_account_no_longer_resolves),
        TEST(test_an_acl_cannot_be_set),
        TEST(test_a_node_has_room_for_so_many_users),
        TEST(test_unload_is_refused_or_forced),
        TEST(test_a_killed_unload_is_finished_later),
        TEST(test_unload_with_the_last_generations_and_a_read_only_run),
    };

    return run_guest_tests(argc, argv, tests);
}
