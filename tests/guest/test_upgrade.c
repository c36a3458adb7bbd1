/* A node that runs a real earlier release gets this one in the middle of a job. The releases are
 * those of tests/releases, installed under /opt/releases. */
#include "crowd.h"
#include "fixture.h"
#include "opener.h"
#include "scenario.h"
#include "stepper.h"
#include "witness.h"

#include "bpf/abi.h"
#include "cgroups.h"
#include "util/cleanup.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#define MERGED 0x20a
#define JOB_SCRATCH 0x20b
#define SELECT0 0x186
#define INSTRUCTIONS 0x4100c0
#define BEFORE_THE_JOB 0x1105
#define PROTECTED 0xab00000000005500ULL /* in KEPT and MERGED */
#define RIVAL 4000
#define LOCKED_OUT 4001
#define NEWCOMER 4002
#define PATIENCE_SECONDS 30

/* alice is the witness, bob's tools keep writing, carol has the job, and mallory is exempt. */
#define POLICY                                                                      \
    WITNESS_POLICY                                                                  \
    "  - user: bob\n"                                                               \
    "    registers:\n"                                                              \
    "      - {msr: 0x205, write: 0xff, others: keep, unsafe: true}\n"               \
    "      - {msr: 0x20a, write: 0xff, others: keep, unsafe: true}\n"               \
    "  - {user: carol, registers: [{msr: 0x20b, write: 0xff00, unsafe: true}]}\n"   \
    "  - {user: mallory, registers: [{msr: 0x10}]}\n"                               \
    "  - {user: 4000, profiles: [monitor]}\n"                                       \
    "  - {user: 4001, registers: [{msr: 0x10}]}\n"                                  \
    "exempt: [mallory]\n"                                                           \
    "monitors:\n"                                                                   \
    "  - {name: trap, match: {msr: 0x1234}, action: lockout}\n"                     \
    "  - {name: third-time, match: {msr: 0x1235}, threshold: 3, action: lockout}\n" \
    "  - {name: switched-off, match: {msr: 0x1236}, action: lockout}\n"

/* Processes that start under the old release, and check their access in a loop until the end. */
enum tool {
    WRITER,
    MERGER,
    EXEMPT,
    TOOL_COUNT,
};

struct tools {
    atomic_uint rounds[TOOL_COUNT];
    atomic_bool stop;
};
#define TOOLS ((struct tools *)((char *)shared + SHARED_SIZE / 2))

static struct node {
    pid_t tools[TOOL_COUNT];
    int job[2], rival, locked_out, bob; /* descriptors; those without a CPU are of CPU 1 */
    uint32_t last_old_program;
    char *status, *monitors, *busy_message; /* as the old release reported them */
} node;

static bool next_round(enum tool tool)
{
    TOOLS->rounds[tool]++;
    usleep(50000);
    return !TOOLS->stop;
}

/* A plain pwrite of a masked value passes only if the gate still knows this process's exec. */
static void keep_writing(void)
{
    int fd = open_msr(0);

    for (uint8_t low = 1; next_round(WRITER); low++) {
        assert_written(pwrite_msr(fd, KEPT, PROTECTED | low), 0, KEPT, PROTECTED | low);
        assert_refused(pwrite_msr(fd, KEPT, low), EACCES, 0, KEPT);
    }
}

/* These writes pass only while the old `run` can read the masks from the live plan. */
static void keep_merging(void)
{
    enter_run("--merge");
    int fd = open_msr(0);

    for (uint8_t low = 1; next_round(MERGER); low++)
        assert_written(pwrite_msr(fd, MERGED, low), 0, MERGED, PROTECTED | low);
}

static void stay_exempt(void)
{
    int held = open_msr(0);

    while (next_round(EXEMPT)) {
        AUTO_CLOSE int fresh = open_msr(0);

        assert_int_equal(read_allowed(held, UNLISTED), SECRET);
        assert_int_equal(read_allowed(fresh, UNLISTED), SECRET);
    }
}

static void await_tools(void)
{
    double deadline = seconds_now() + PATIENCE_SECONDS;
    unsigned goals[TOOL_COUNT];

    for (int tool = 0; tool < TOOL_COUNT; tool++)
        goals[tool] = TOOLS->rounds[tool] + 2;
    for (int tool = 0; tool < TOOL_COUNT; tool++) {
        for (; TOOLS->rounds[tool] < goals[tool]; usleep(5000)) {
            if (waitpid(node.tools[tool], NULL, WNOHANG) || seconds_now() > deadline)
                fail_msg("tool %d has stopped working", tool);
        }
    }
}

static char *reported(const char *arguments, const char *pointer)
{
    return xstrdup(text_at(report("%s", arguments), pointer));
}

static char *lasting_status(void)
{
    struct json_object *status = report("status");

    return xasprintf("%s %s %s %s %s", text_at(status, "/0/source"), text_at(status, "/0/cpu"),
                     text_at(status, "/0/exempt"), text_at(status, "/0/owners"),
                     text_at(status, "/0/lockouts"));
}

static uint64_t layout_in_force(void)
{
    return number_at(report("status"), "/0/layout");
}

static void load_the_release(void)
{
    memset(shared, 0, SHARED_SIZE);
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        plant(cpu, KEPT, PROTECTED);
        plant(cpu, MERGED, PROTECTED);
        plant(cpu, JOB_SCRATCH, BEFORE_THE_JOB);
        plant(cpu, UNLISTED, SECRET);
    }
    load_policy("--cpu GenuineIntel-6-55", POLICY);
    assert_true(layout_in_force() < MSRGATE_LAYOUT);
    while (bpf_prog_get_next_id(node.last_old_program, &node.last_old_program) == 0)
        continue;
}

static void begin_the_job(void)
{
    assert_shell("msrgate grant job1 --user carol --profile monitor --cpus 1");
    assert_shell("msrgate monitor disable switched-off");
    node.job[0] = open_msr_as(CAROL, 0);
    node.job[1] = open_msr_as(CAROL, 1);
    node.rival = open_msr_as(RIVAL, 1);
    node.locked_out = open_msr_as(LOCKED_OUT, 1);
    node.bob = open_msr_as(BOB, 1);
    assert_written(ioctl_msr(node.job[1], JOB_SCRATCH, 0x2200), 1, JOB_SCRATCH, 0x2200);
    assert_fails(ioctl_msr(node.job[1], SELECT0, INSTRUCTIONS), 0);
    assert_fails(ioctl_msr(node.rival, SELECT0, 0), EBUSY);
    read_allowed(node.locked_out, 0x10);
    assert_read_refused(node.locked_out, 0x1234, EACCES);
    assert_read_refused(node.rival, 0x1235, EACCES);
    assert_read_refused(node.rival, 0x1235, EACCES);
}

/* Also after a test that failed half way. */
static void clear_node(void)
{
    const int descriptors[] = {node.job[0], node.job[1], node.rival, node.locked_out, node.bob};

    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        if (descriptors[i] > 0)
            close(descriptors[i]);
    }
    free(node.status);
    free(node.monitors);
    free(node.busy_message);
    node = (struct node){0};
    start_unloaded(NULL);
}

/* While this runs, `msrgate` is the old release. */
static void start_node(const char *release)
{
    AUTO_FREE char *path = xstrdup(getenv("PATH") ?: "");
    AUTO_FREE char *old_path = xasprintf("%s:%s", release, path);

    print_message("from %s\n", release);
    clear_node();
    setenv("PATH", old_path, true);
    load_the_release();
    witness_start(WITNESS_HOLDS);
    node.tools[WRITER] = start_as(BOB, keep_writing);
    node.tools[MERGER] = start_as(BOB, keep_merging);
    node.tools[EXEMPT] = start_with_rawio(MALLORY, stay_exempt);
    begin_the_job();
    node.status = lasting_status();
    node.monitors = reported("monitor list", "/0");
    node.busy_message = reported("log --user 4000", "/0/message");
    assert_mentions(node.busy_message, "carol");
    await_tools();
    setenv("PATH", path, true);
}

/* What the kernel does. No command runs here, so none can repair what a killed one left. */
static void check_accesses(void)
{
    witness_check();
    await_tools();
    read_allowed(node.job[1], SELECT0);
    assert_read_refused(node.job[0], SELECT0, EACCES);
    assert_read_refused(node.job[1], UNLISTED, EACCES);
    assert_fails(ioctl_msr(node.job[1], SELECT0, INSTRUCTIONS), 0);
    assert_fails(ioctl_msr(node.rival, SELECT0, 0), EBUSY);
    assert_read_refused(node.locked_out, 0x10, EACCES);
    assert_read_refused(node.rival, 0x1236, EACCES);
    read_allowed(node.rival, SELECT0);
    assert_int_equal(inspect(1, JOB_SCRATCH), 0x2200);
}

/* The new commands report what the old ones did. */
static void check_reports(void)
{
    AUTO_FREE char *status = lasting_status();
    AUTO_FREE char *busy_message = reported("log --user 4000", "/0/message");

    assert_string_equal(status, node.status);
    assert_string_equal(busy_message, node.busy_message);
    assert_string_equal(shell_output("msrgate log --user 4000 | grep -o 'user .* is using' | uniq"),
                        "user carol is using\n");
    assert_includes(member_at(report("monitor list"), "/0"), xstrdup(node.monitors));
    assert_fields(element_with(member_at(report("status"), "/0/grants"), "job", "job1"),
                  "{'name': 'carol', 'cpus': '1'}");
}

static void check_upgraded(void)
{
    uint32_t first_program = 0;

    check_accesses();
    check_reports();
    assert_int_equal(layout_in_force(), MSRGATE_LAYOUT);
    assert_int_equal(bpf_prog_get_next_id(0, &first_program), 0);
    assert_true(first_program > node.last_old_program);
}

static void end_the_job(void)
{
    assert_shell("msrgate revoke job1");
    assert_read_refused(node.job[1], SELECT0, EACCES);
    assert_int_equal(inspect(1, JOB_SCRATCH), BEFORE_THE_JOB);
    assert_fails(ioctl_msr(node.rival, SELECT0, 0), 0);
    assert_string_equal(shell_output("ls /run/msrgate/jobs"), "");

    /* Two of the monitor's three matches were counted by the old release. */
    assert_read_refused(node.rival, 0x1235, EACCES);
    assert_read_refused(node.rival, SELECT0, EACCES);
    assert_shell("msrgate unlock 4001");
    read_allowed(node.locked_out, 0x10);
}

static void stop_node(void)
{
    witness_check();
    await_tools();
    TOOLS->stop = true;
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        finish(node.tools[tool]);
    witness_stop();
    clear_node();
    assert_no_gate();
}

static void from_each_release(void (*upgrade)(void))
{
    AUTO(globfree) glob_t releases = {0};

    assert_int_equal(glob("/opt/releases/*/bin", 0, NULL, &releases), 0);
    for (size_t i = 0; i < releases.gl_pathc; i++) {
        start_node(releases.gl_pathv[i]);
        upgrade();
        end_the_job();
        stop_node();
    }
}

/* The programs of layout 2 would take such a grant to hold in every control group. */
static void ask_for_control_groups(void)
{
    mount_cgroups();
    write_file("/tmp/job.yaml",
               "version: 1\ngrants: [{user: 4002, cgroup: /job, profiles: [monitor]}]");
    assert_says(1, "msrgate apply --policy /tmp/job.yaml", "knows no control groups");
    assert_says(1, "msrgate grant job2 --user 4002 --cgroup /job --profile monitor",
                "knows no control groups");
}

/* Slurm's prolog and epilog may run between the package's install and its `load`. */
static void use_new_commands_on_the_old_gate(void)
{
    const uint64_t changed = PROTECTED ^ 0x100;

    check_reports();
    /* The kept value is the one that the old release read, not the one in the register now. */
    plant(1, KEPT, changed);
    assert_shell("msrgate grant job2 --user 4002 --profile monitor --cpus 0");
    AUTO_CLOSE int newcomer = open_msr_as(NEWCOMER, 0);
    read_allowed(newcomer, SELECT0);
    assert_shell("msrgate revoke job2");
    assert_read_refused(newcomer, SELECT0, EACCES);
    assert_refused(ioctl_msr(node.bob, KEPT, changed | 1), EACCES, 1, KEPT);
    assert_written(ioctl_msr(node.bob, KEPT, PROTECTED | 1), 1, KEPT, PROTECTED | 1);

    if (layout_in_force() == 2)
        ask_for_control_groups();
    if (layout_in_force() < FIRST_UNCORE_LAYOUT)
        assert_says(1, "msrgate grant job2 --user 4002 --profile monitor,uncore",
                    "knows no uncore");
    assert_read_refused(newcomer, SELECT0, EACCES);

    assert_shell("msrgate apply && msrgate hotplug");
    check_accesses();
    assert_true(layout_in_force() < MSRGATE_LAYOUT);
}

static void upgrade_whole(void)
{
    assert_shell("msrgate load >/dev/null");
    check_upgraded();
}

static void assert_in_job2(int inside, int outside)
{
    assert_fails(ioctl_msr(inside, SELECT0, 0), 0);
    assert_fails(ioctl_msr(outside, SELECT0, 0), EACCES);
    read_allowed(inside, SELECT0);
    assert_read_refused(outside, SELECT0, EACCES);
    assert_read_refused(inside, UNLISTED, EACCES);
    assert_non_null(element_with(log_of(CAROL), "job", "job2"));
}

/* From layout 3 on, the old programs have noted control groups, in a map of another kind. */
static void upgrade_beside_a_control_group(void)
{
    const bool was_known = layout_in_force() > 2;

    if (!was_known)
        upgrade_whole();
    mount_cgroups();
    assert_shell("msrgate grant job2 --user carol --cgroup /job --profile monitor --cpus 0");
    AUTO_CLOSE int inside = open_in("/job", CAROL, 0), outside = open_in("/elsewhere", CAROL, 0);

    assert_in_job2(inside, outside);
    if (was_known)
        upgrade_whole();
    AUTO_CLOSE int later_inside = open_in("/job", CAROL, 0),
                   later_outside = open_in("/elsewhere", CAROL, 0);

    assert_in_job2(inside, outside);
    assert_in_job2(later_inside, later_outside);
    assert_shell("msrgate revoke job2");
}

/* Kills `load` before the first step with this name, or so many steps later. */
static void kill_load_at(const char *name, int later)
{
    pid_t loader = steps_start("load");
    const char *step;
    int status;

    do
        assert_non_null(step = steps_next(loader, &status));
    while (strcmp(step, name) != 0);
    while (later--)
        assert_non_null(steps_next(loader, &status));
    kill(loader, SIGKILL);
    assert_int_equal(waitpid(loader, &status, 0), loader);
    check_accesses();
}

/* The exchange is the rename that puts the new programs in force. */
static void upgrade_killed(void)
{
    kill_load_at("exchange", 0);
    check_reports();
    check_accesses();
    kill_load_at("exchange", 1);
    check_reports();
    check_accesses();
    upgrade_whole();
}

/* Layout 2 forgets nobody. */
static void fill_the_table_of_users(void)
{
    uid_t user = FIRST_STRANGER;
    int fd;

    for (; (fd = open_as_member(user)) >= 0; user++) {
        assert_in_range(user, 0, FIRST_STRANGER + MAX_USERS);
        close(fd);
    }
    assert_int_equal(fd, -ENFILE);
}

static void upgrade_with_no_room(void)
{
    const uid_t next = FIRST_STRANGER + 2 * MAX_USERS;

    if (layout_in_force() == 2)
        finish(start_prepared(prepare_to_crowd, fill_the_table_of_users));
    upgrade_whole();
    perform(next, {PREAD, 0x20e}, {PREAD, UNLISTED, 0, EACCES});
    assert_length(log_of(next), 1);
}

static void test_an_upgrade_with_no_room_for_users(void **state)
{
    from_each_release(upgrade_with_no_room);
}

static void test_new_commands_serve_the_old_gate(void **state)
{
    from_each_release(use_new_commands_on_the_old_gate);
}

static void test_an_upgrade_in_mid_job(void **state)
{
    from_each_release(upgrade_beside_a_control_group);
}

static void test_an_upgrade_that_is_killed(void **state)
{
    from_each_release(upgrade_killed);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_new_commands_serve_the_old_gate),
        cmocka_unit_test(test_an_upgrade_in_mid_job),
        cmocka_unit_test(test_an_upgrade_with_no_room_for_users),
        cmocka_unit_test(test_an_upgrade_that_is_killed),
    };

    return run_guest_tests(argc, argv, tests);
}
