/* Grants that hold only in a control group, and the races with moving and remaking groups. */
#include "cgroups.h"
#include "fixture.h"
#include "scenario.h"

#include "util/cleanup.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    ANYWHERE = 0x202,
    IN_JOB,
    IN_SERVICE,
    IN_OTHER_JOB,
    STRANGER = 61234,
};

#define RULE(msr) "registers: [{msr: " #msr ", write: 0xffff, unsafe: true}]}\n"
#define METER "/system.slice/meter.service"
/* perf may open CPU 0 anywhere, and so shows what a descriptor from outside can do. */
#define POLICY                                                                        \
    "version: 1\ngrants:\n"                                                           \
    "- {group: perf, cpus: 0, " RULE(0x202) "- {user: alice, cgroup: /jobs/7, " RULE( \
        0x203) "- {service: meter, cpus: 0, " RULE(0x204) "- {user: alice, cgroup: "  \
                                                          "/other/8, " RULE(0x205)

/* In a shell, enters a group that exists. */
#define IN(path) "echo 0 >" HIERARCHY path "/cgroup.procs && "

static int start(void **state)
{
    mount_cgroups();
    use_policy(POLICY);
    return 0;
}

static void assert_reaches(int fd, uint32_t msr)
{
    plant(0, msr, 1);
    assert_int_equal(read_allowed(fd, msr), 1);
    assert_written(ioctl_msr(fd, msr, 2), 0, msr, 2);
    assert_refused(ioctl_msr(fd, msr, 1 << 16), EACCES, 0, msr);
}

static void assert_out_of_reach(int fd, uint32_t msr)
{
    plant(0, msr, 1);
    assert_read_refused(fd, msr, EACCES);
    assert_refused(ioctl_msr(fd, msr, 2), EACCES, 0, msr);
    assert_refused(pwrite_msr(fd, msr, 2), EACCES, 0, msr);
    assert_reaches(fd, ANYWHERE);
}

static void assert_holds_in(const char *path, uid_t user, uint32_t msr, bool holds)
{
    AUTO_CLOSE int fd = open_in(path, user, 0);

    (holds ? assert_reaches : assert_out_of_reach)(fd, msr);
}

static void test_only_version_1_is_an_error(void **state)
{
    mount_cgroups();
    use_policy("version: 1\n");
    write_file("/tmp/jobs.yaml", POLICY);
#define VERSION_1                                                                               \
    "unshare -m sh -c 'umount " HIERARCHY " && mount -t cgroup -o none,name=old old " HIERARCHY \
    " && "
    assert_says(2, VERSION_1 "msrgate check --policy /tmp/jobs.yaml'",
                "jobs.yaml:4: error: a grant for a control group needs version 2");
    assert_says(2, VERSION_1 "msrgate grant j --cgroup /jobs/7 --profile monitor'",
                "only version 1");
    assert_says(0, VERSION_1 "msrgate check --policy /tmp/jobs.yaml --cpu GenuineIntel-6-55'",
                "valid");
    assert_says(0, "msrgate check --policy /tmp/jobs.yaml", "user alice in cgroup /jobs/7");
}

static void test_a_grant_holds_in_its_group_and_below(void **state)
{
    static const char *const inside[] = {"/jobs/7", "/jobs/7/step", "/jobs/7/a/b/c/d/e/f/g"};
    static const char *const outside[] = {"",        "/jobs", "/jobs/70",  "/jobs/7x", "/jobs/8/7",
                                          "/Jobs/7", "/7",    "/x/jobs/7", "/jobs7",   "/jobs/7 "};

    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_holds_in(inside[i], ALICE, IN_JOB, true);
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_holds_in(outside[i], ALICE, IN_JOB, false);
    assert_holds_in("/jobs/7", BOB, IN_JOB, false);
}

static void test_a_service_is_granted_whatever_its_uid(void **state)
{
    assert_holds_in(METER, STRANGER, IN_SERVICE, true);
    assert_holds_in(METER, BOB, IN_SERVICE, true);
    assert_holds_in("/system.slice/meter.service2", BOB, IN_SERVICE, false);
    assert_holds_in("/system.slice/metre.service", BOB, IN_SERVICE, false);
    assert_fails(try_open_in("/system.slice", STRANGER, 0), EACCES);
    assert_fails(try_open_in(METER, STRANGER, 1), EACCES);
    assert_string_equal(shell_output("stat -c %%a /dev/cpu/0/msr"), "666\n");
    use_policy("version: 1\n");
    assert_string_equal(shell_output("stat -c %%a /dev/cpu/0/msr"), "600\n");
}

static void test_an_outsider_cannot_open(void **state)
{
    assert_fails(try_open_in("/jobs/8", ALICE, 1), EACCES);
    close(open_in("/jobs/7", ALICE, 1));
    assert_int_equal(number_at(report("status"), "/0/descriptors"), 0);
}

/* `name` has room for 400 bytes, and its last name is all zeroes. */
static void assert_compared_whole(char *name)
{
    const size_t length = strlen(name);

    use_policy("version: 1\ngrants:\n- {group: perf, " RULE(
                   0x202) "- {user: alice, cgroup: %s, " RULE(0x203),
               name);
    assert_holds_in(name, ALICE, IN_JOB, true);
    sprintf(name + length, "/%0100d", 0);
    assert_holds_in(name, ALICE, IN_JOB, true);
    name[length] = '0';
    assert_holds_in(name, ALICE, IN_JOB, false);
    name[length] = '\0';
    name[length - 1] = '1';
    assert_holds_in(name, ALICE, IN_JOB, false);
}

static void test_every_length_of_path_is_compared_whole(void **state)
{
    static const int lengths[] = {6, 7, 8, 9, 39, 40, 41, 128, 253, 254};
    char name[400];

    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        sprintf(name, "/%0*d", lengths[i] - 1, 0);
        assert_compared_whole(name);
    }
}

/* The gate gives a name less room if it starts in the second half of the longest path. */
static void test_a_name_that_is_cut_short_passes_for_no_other(void **state)
{
    static const int first_lengths[] = {125, 126, 250};
    char name[400];

    for (size_t i = 0; i < COUNT_OF(first_lengths); i++) {
        sprintf(name, "/%0*d/%0*d", first_lengths[i], 0, 252 - first_lengths[i], 0);
        assert_compared_whole(name);
    }
}

static void test_the_opener_decides(void **state)
{
    AUTO_CLOSE int inside = open_in("/jobs/7/step", ALICE, 0),
                   outside = open_in("/later", ALICE, 0);

    assert_reaches(inside, IN_JOB);
    enter_cgroup("/jobs/7");
    assert_out_of_reach(outside, IN_JOB);
    enter_cgroup("");
    use_policy("version: 1\ngrants:\n- {group: perf, " RULE(
        0x202) "- {user: alice, cgroup: /later, " RULE(0x203));
    assert_reaches(outside, IN_JOB);
    assert_out_of_reach(inside, IN_JOB);
    assert_shell("msrgate load");
    assert_reaches(outside, IN_JOB);
    assert_out_of_reach(inside, IN_JOB);
}

static void test_a_group_can_be_made_again_but_not_renamed(void **state)
{
    for (int i = 0; i < 3; i++) {
        assert_holds_in("/other/8", ALICE, IN_OTHER_JOB, true);
        assert_fails(rmdir(HIERARCHY "/other/8"), 0);
    }
    assert_holds_in("/other/9", ALICE, IN_OTHER_JOB, false);
    assert_fails(rename(HIERARCHY "/other/9", HIERARCHY "/other/8"), EPERM);
}

static void enter_own_subtree(void)
{
    enter_cgroup("/users/alice");
    assert_shell("chown -R alice " HIERARCHY "/users/alice");
    become(ALICE);
}

static void imitate_paths(void)
{
    enter_cgroup("/users/alice" METER);
    assert_out_of_reach(open_msr(0), IN_SERVICE);
    enter_cgroup("/users/alice/jobs/7");
    assert_out_of_reach(open_msr(0), IN_JOB);
    assert_fails(open(HIERARCHY "/jobs/7/cgroup.procs", O_WRONLY), EACCES);

    enter_cgroup("/users/alice");
    assert_fails(unshare(CLONE_NEWUSER | CLONE_NEWCGROUP), 0);
    enter_cgroup("/users/alice/jobs/7");
    assert_says(0, "cat /proc/self/cgroup", "0::/jobs/7\n");
    assert_out_of_reach(open_msr(0), IN_JOB);
    assert_says(1, "msrgate explain --on 0 read 0x203",
                "only in control group /jobs/7, and not in /users/alice/jobs/7");
}

static void enter_job(void)
{
    enter_cgroup("/jobs/7/container");
    become(ALICE);
}

static void hide_own_path(void)
{
    assert_fails(unshare(CLONE_NEWUSER | CLONE_NEWCGROUP), 0);
    assert_says(0, "cat /proc/self/cgroup", "0::/\n");
    assert_reaches(open_msr(0), IN_JOB);
    assert_says(0, "msrgate access", "As user alice in cgroup /jobs/7");
}

static void test_look_alike_paths_get_nothing(void **state)
{
    finish(start_prepared(enter_job, hide_own_path));
    finish(start_prepared(enter_own_subtree, imitate_paths));
}

static void test_a_path_that_users_control_gets_a_warning(void **state)
{
    assert_shell("mkdir -p " HIERARCHY "/lent/own && chown alice " HIERARCHY "/lent/own");
    write_file("/tmp/open.yaml", "version: 1\ngrants:\n- {cgroup: /lent/own/x/y, " RULE(0x202));
    assert_says(0, "msrgate check --policy /tmp/open.yaml",
                "open.yaml:3: warning: a user could make or enter /lent/own/x/y");
    write_file("/tmp/open.yaml", "version: 1\ngrants:\n- {cgroup: /lent/own/x, user: bob, " RULE(
                                     0x202) "- {cgroup: /lent/own, " RULE(0x202));
    assert_says(0, "msrgate check --strict --policy /tmp/open.yaml", "valid");
}

static void test_reports_say_why_a_grant_did_not_apply(void **state)
{
    const char *why =
        "the grant of " POLICY_PATH ":4 holds only in control group /jobs/7, and not in /shell";
    const uid_t stranger = new_user();

    assert_shell("mkdir -p " HIERARCHY "/shell " HIERARCHY "/jobs/7");
    AUTO_FREE char *before = xstrdup(shell_output("msrgate log | wc -l"));

    assert_says(1, IN("/shell") AS(alice) "msrgate explain read 0x203", why);
    assert_says(1, IN("/shell") AS(alice) "msrgate explain --on 1 --json read 0x203",
                "\"reason\":\"other-cgroup\"");
    assert_says(0, IN("/jobs/7") AS(alice) "msrgate explain --on 1 read 0x203",
                "grant: user alice in cgroup /jobs/7");
    assert_says(1, "msrgate explain --user alice --cgroup /shell read 0x203", why);
    assert_says(0, "msrgate explain --cgroup " METER "/below read 0x204", "grant: cgroup " METER);
    assert_says(0, IN("/shell") AS(alice) "msrgate access", why);
    assert_says(1, IN("/shell") AS(carol) "msrgate access", "only in control group " METER);
    assert_says(1, IN("/shell") AS(carol) "msrgate doctor",
                "only in control group " METER ", and not in /shell");
    assert_string_equal(shell_output("msrgate log | wc -l"), before);

    assert_fails(try_open_in("/shell", stranger, 0), EACCES);
    assert_fields(member_at(log_of(stranger), "/0"),
                  "{'operation':'open','reason':'other-cgroup','msr':null}");
    AUTO_CLOSE int fd = open_in("/shell", BOB, 0);

    assert_read_refused(fd, IN_SERVICE, EACCES);
    assert_says(0, "msrgate log --user bob | tail -n 1",
                "0x204, refused: it is granted only in another control group");
    assert_read_refused(fd, IN_JOB, EACCES);
    assert_says(0, "msrgate log --user bob | tail -n 1", "0x203, refused: no rule lists");
    assert_says(0, "msrgate status", "grant        cgroup " METER ": 1 registers on CPUs 0\n");
}

/* Root does newuidmap's part. */
static void open_as_subordinate(void)
{
    assert_fails(unshare(CLONE_NEWUSER), 0);
    reach_step(1);
    await_step(2);
    assert_fails(setuid(1), 0);
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY), EACCES);
}

static void test_subordinate_uids_are_logged_as_their_user(void **state)
{
    const pid_t child = start_as(MALLORY, open_as_subordinate);

    await_step(1);
    assert_shell("echo 1 765432 1 >/proc/%d/uid_map", child);
    reach_step(2);
    finish(child);
    assert_length(log_of(765432), 0);
    assert_says(0, "msrgate log | tail -n 1", " mallory ");
}

static void test_the_proofs_get_no_grant(void **state)
{
    /* The register that they expect to be refused: UNLISTED_REGISTER of gate/probes.h. */
    use_policy("version: 1\ngrants: [{cgroup: /admin, registers: [{msr: 0xdeadbef0}]}]\n");
    enter_cgroup("/admin");
    const int status = shell("msrgate load && msrgate status | grep -q 'hooks  *running'");

    enter_cgroup("");
    assert_int_equal(status, 0);
}

struct contest {
    atomic_bool over;
    pid_t opener;
    unsigned seen[2];
};
#define CONTEST ((struct contest *)shared)

/* A path that was put together from the two groups would be /jobs/8 or /other/7, which has
 * IN_SERVICE. */
static void open_over_and_over(void)
{
    uint64_t value;

    pin_to_cpu(0);
    CONTEST->opener = getpid();
    reach_step(1);
    for (const double end = race_deadline();
         seconds_now() < end ||
         ((!CONTEST->seen[0] || !CONTEST->seen[1]) && seconds_now() < end + 60);) {
        AUTO_CLOSE int fd = open_msr(0);
        const bool in_job = pread_msr(fd, IN_JOB, &value) == 0;

        assert_fails(pread_msr(fd, IN_OTHER_JOB, &value), in_job ? EACCES : 0);
        assert_read_refused(fd, IN_SERVICE, EACCES);
        assert_fails(pread_msr(fd, IN_JOB, &value), in_job ? 0 : EACCES);
        CONTEST->seen[in_job]++;
    }
    CONTEST->over = true;
}

static void enter_first_group(void)
{
    enter_cgroup("/jobs/7/racing");
    become(ALICE);
}

/* Each group is made just before the opener is moved in, and removed just after it has left. */
static void test_moving_and_remaking_during_the_open(void **state)
{
    static const char *const groups[] = {HIERARCHY "/other/8/racing", HIERARCHY "/jobs/7/racing"};
    siginfo_t ended = {0};

    // clang-format off
    use_policy("version: 1\ngrants:\n"
               "- {user: alice, cgroup: /jobs/7, " RULE(0x203)
               "- {user: alice, cgroup: /other/8, " RULE(0x205)
               "- {user: alice, cgroup: /jobs/8, " RULE(0x204)
               "- {user: alice, cgroup: /other/7, " RULE(0x204));
    // clang-format on
    assert_shell("mkdir -p " HIERARCHY "/other/8");
    rmdir(groups[0]);
    const pid_t opener = start_prepared(enter_first_group, open_over_and_over);

    await_step(1);
    pin_to_cpu(1);
    for (unsigned turn = 0; !CONTEST->over && !ended.si_pid; turn++) {
        AUTO_FREE char *list = xasprintf("%s/cgroup.procs", groups[turn % 2]);

        assert_fails(mkdir(groups[turn % 2], 0755), 0);
        AUTO_CLOSE int fd = open(list, O_WRONLY);

        if (dprintf(fd, "%d", opener) < 0 || rmdir(groups[(turn + 1) % 2]))
            break;
        waitid(P_PID, opener, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    finish(opener);
    print_message("%u opens in one group, and %u in the other\n", CONTEST->seen[0],
                  CONTEST->seen[1]);
    assert_true(CONTEST->seen[0] && CONTEST->seen[1]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_version_1_is_an_error),
        cmocka_unit_test_setup(test_a_grant_holds_in_its_group_and_below, start),
        cmocka_unit_test_setup(test_a_service_is_granted_whatever_its_uid, start),
        cmocka_unit_test_setup(test_an_outsider_cannot_open, start),
        cmocka_unit_test_setup(test_every_length_of_path_is_compared_whole, start),
        cmocka_unit_test_setup(test_a_name_that_is_cut_short_passes_for_no_other, start),
        cmocka_unit_test_setup(test_the_opener_decides, start),
        cmocka_unit_test_setup(test_a_group_can_be_made_again_but_not_renamed, start),
        cmocka_unit_test_setup(test_look_alike_paths_get_nothing, start),
        cmocka_unit_test_setup(test_a_path_that_users_control_gets_a_warning, start),
        cmocka_unit_test_setup(test_reports_say_why_a_grant_did_not_apply, start),
        cmocka_unit_test_setup(test_subordinate_uids_are_logged_as_their_user, start),
        cmocka_unit_test_setup(test_the_proofs_get_no_grant, start),
        cmocka_unit_test_setup(test_moving_and_remaking_during_the_open, start),
    };

    return run_guest_tests(argc, argv, tests);
}
