/* Ordinary acts of root that must not switch the gate off. Through most of them, alice holds a
 * descriptor that she opened before. */
#include "fixture.h"
#include "parcel.h"

#include "gate/gate.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <sched.h>
#include <stdatomic.h>

#define FTRACE_SWITCH "/proc/sys/kernel/ftrace_enabled"
#define TRACING "/sys/kernel/tracing/"
#define PINS "/run/msrgate/bpf"
#define HIDDEN "does not show its pins"

enum expectation {
    CONFINED,
    CONFINED_WITHOUT_IOCTL,
    UNCONFINED,
    DONE,
};

#define EXPECTATION (*(atomic_int *)shared)
static pid_t holder;
static int steps;

static void assert_confined_without_ioctl(int fd)
{
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
    assert_read_refused(fd, UNLISTED, EACCES);
    plant(0, MASKED, 0);
    assert_refused(ioctl_msr(fd, MASKED, BAD), EOPNOTSUPP, 0, MASKED);
    assert_refused(pwrite_msr(fd, MASKED, BAD), EACCES, 0, MASKED);
    assert_written(pwrite_msr(fd, MASKED, GOOD), 0, MASKED, GOOD);
}

static void hold_descriptor(void)
{
    int fd = open_msr(0);

    for (int step = 1; EXPECTATION != DONE; step += 2) {
        if (EXPECTATION == CONFINED)
            assert_confined(fd);
        else if (EXPECTATION == CONFINED_WITHOUT_IOCTL)
            assert_confined_without_ioctl(fd);
        else
            assert_int_equal(read_allowed(fd, UNLISTED), SECRET);
        reach_step(step);
        await_step(step + 1);
    }
}

static int start_holder(void **state)
{
    set_up_standard_policy(state);
    holder = start_as(ALICE, hold_descriptor);
    await_step(steps = 1);
    return 0;
}

static void expect_holder(enum expectation expectation)
{
    EXPECTATION = expectation;
    reach_step(++steps);
    if (expectation == DONE)
        finish(holder);
    else
        await_step(++steps);
}

static void assert_in_force(void)
{
    assert_says(0, "msrgate status --json", "\"hooks\":{\"state\":\"running\"");
    expect_holder(CONFINED);
}

static int start_unloaded(void **state)
{
    assert_shell("mkdir -p /etc/msrgate && msrgate unload");
    write_file(POLICY_PATH, standard_policy);
    return 0;
}

/* ftrace */

static void test_ftrace_stays_on_while_the_gate_is_loaded(void **state)
{
    assert_fails(open(FTRACE_SWITCH, O_WRONLY), EBUSY);
    assert_fails(open("/proc/sys/kernel/../kernel/./ftrace_enabled", O_RDWR), EBUSY);
    assert_shell("echo kernel.ftrace_enabled=0 >/tmp/hardening.conf && touch /tmp/alias");
    assert_says(0, "{ sysctl -p /tmp/hardening.conf; true; }", "busy");
    assert_says(
        2, "unshare -m /bin/sh -c 'mount --bind " FTRACE_SWITCH " /tmp/alias; echo 0 >/tmp/alias'",
        "busy");
    assert_says(2,
                "unshare -m /bin/sh -c 'mount -t proc other /root; echo 0 "
                ">/root/sys/kernel/ftrace_enabled'",
                "busy");
    assert_says(2, "sh -c 'echo 0 >/proc/self/fd/3' 3<" FTRACE_SWITCH, "busy");
    assert_shell("grep -qx 1 " FTRACE_SWITCH);
    assert_shell("echo 0 >/proc/sys/kernel/ftrace_dump_on_oops && echo 0 >/tmp/ftrace_enabled");
    assert_in_force();
}

/* Linux 7.3 no longer lets anyone turn ftrace off. */
static void old_load_is_refused_while_ftrace_is_off(void **state)
{
    write_file(FTRACE_SWITCH, "0");
    assert_says(1, "msrgate load", "kernel.ftrace_enabled is 0");
    write_file(FTRACE_SWITCH, "1");
    assert_no_gate();
}

static void test_load_is_refused_while_ftrace_could_be_turned_off(void **state)
{
    AUTO_CLOSE int writer = open(FTRACE_SWITCH, O_WRONLY | O_CLOEXEC);
    AUTO_FREE char *named = xasprintf("/proc/%d/fd/%d is kernel.ftrace_enabled", getpid(), writer);

    assert_says(1, "msrgate load", named);
    assert_no_gate();
    close(writer);
    writer = open(FTRACE_SWITCH, O_RDONLY | O_CLOEXEC);
    assert_shell("msrgate load");
}

/* The proof */

static void assert_proof_fails(const char *reason)
{
    assert_says(1, "msrgate status --json", "\"hooks\":{\"state\":\"failed\"");
    assert_says(1, "msrgate status", reason);
    assert_says(1, "msrgate doctor", reason);
}

static void test_the_proof_leaves_no_trace(void **state)
{
    /* Two tables hold tasks that have ended, until the kernel frees them. */
    const char *record =
        "msrgate log | cut -d ' ' -f 2- && msrgate status | grep -vE 'processes:|ioctls:'";
    AUTO_FREE char *before = xstrdup(shell_output("%s", record));

    assert_says(0, "msrgate status", "hooks        running: forbidden test accesses were refused");
    assert_says(0, "msrgate doctor", "(forbidden test accesses were refused)");
    assert_says(1, AS(mallory) "msrgate doctor", "not proved to run: that takes root");
    assert_string_equal(shell_output("%s", record), before);
    assert_says(0, AS(alice) "msrgate doctor", "only root can test that it refuses");
    assert_says(0, "unshare -m sh -c 'mount -t tmpfs own /dev && msrgate status'", "unproved");
}

static void drop_program(const char *name)
{
    assert_shell("rm " PINS "/current/link_%s", name);
}

static void await_status(const char *words)
{
    for (double end = seconds_now() + 30; shell("msrgate status 2>&1 | grep -q '%s'", words);)
        assert_true(seconds_now() < end);
}

static void test_the_proof_fails_without_a_hook(void **state)
{
    drop_program("check_registers");
    assert_proof_fails("pin is gone");
    /* Without the count of links, only the probes can tell. */
    assert_shell("rm " PINS "/current/links");
    await_status("a forbidden ioctl reached the driver");
    drop_program("check_transfer");
    await_status("a forbidden read or write reached the driver");
    assert_proof_fails("a forbidden read or write reached the driver");
    expect_holder(UNCONFINED);
    assert_shell("msrgate load");
    assert_in_force();
}

/* `load` cannot find a descriptor that is on its way through a socket. */
static void old_the_proof_fails_when_ftrace_is_off(void **state)
{
    const int socket = park_descriptor(open(FTRACE_SWITCH, O_WRONLY));

    start_holder(state);
    const int writer = fetch_descriptor(socket);

    assert_fails(pwrite(writer, "0", 1, 0), 0);
    expect_holder(UNCONFINED);
    assert_proof_fails("kernel.ftrace_enabled is 0");
    assert_says(1, AS(alice) "msrgate doctor", "does not run the gate's hooks");
    assert_fails(pwrite(writer, "1", 1, 0), 0);
    close(writer);
    assert_in_force();
}

/* Mounts and namespaces */

static void test_a_first_load_in_a_private_mount_namespace_is_refused(void **state)
{
    assert_says(1, "unshare -m msrgate load", "private mount namespace");
    assert_says(1, "unshare -mpf --mount-proc msrgate load", "private mount namespace");
    assert_shell("test ! -e /run/msrgate && test ! -e /dev/msrgate");
    assert_no_gate();
}

static void assert_commands_refuse_in(const char *place)
{
    static const char *const commands[] = {"load",   "unload --force", "apply", "revoke job",
                                           "status", "hotplug",        "doctor"};

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        AUTO_FREE char *line = xasprintf("%s msrgate %s", place, commands[i]);

        assert_says(1, line, HIDDEN);
    }
}

static void wait_in_a_private_namespace(void)
{
    assert_fails(unshare(CLONE_NEWNS), 0);
    assert_shell("mount --make-rprivate /");
    reach_step(1);
    pause();
}

static void do_nothing(void)
{
}

static void test_a_namespace_from_before_load_leaves_the_gate_alone(void **state)
{
    pid_t resident = start_prepared(do_nothing, wait_in_a_private_namespace);
    AUTO_FREE char *earlier = xasprintf("nsenter -t %d -m", resident);

    await_step(1);
    assert_shell("%s msrgate revoke job", earlier);
    set_up_standard_policy(state);
    assert_commands_refuse_in(earlier);
    assert_shell("%s nsenter -t 1 -m msrgate apply", earlier);
    run_as(ALICE, expect_confinement);
}

static void test_a_container_leaves_the_gate_alone(void **state)
{
    write_file("/tmp/own-run", "mount -t tmpfs own /run && \"$@\"");
    assert_commands_refuse_in("unshare -m sh /tmp/own-run");
    /* Here only the kernel can tell. */
    assert_says(1,
                "unshare -mpf --mount-proc sh /tmp/own-run sh -c 'umount /dev/msrgate && msrgate "
                "revoke job'",
                HIDDEN);
    assert_says(
        1,
        "unshare -mpf --mount-proc sh /tmp/own-run sh -c 'umount /dev/msrgate && /bin/setpriv "
        "--bounding-set -sys_admin msrgate revoke job'",
        "cannot ask the kernel");
    /* A namespace that was made after `load` has a copy of the mounts. */
    assert_shell("unshare -m msrgate apply");
    assert_in_force();
}

static void test_unmounting_the_pins_is_survived(void **state)
{
    static const char *const acts[] = {"umount " PINS, "umount -l " PINS,
                                       "mount -t tmpfs over " PINS};

    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        assert_shell("%s && test ! -e " PINS "/current", acts[i]);
        expect_holder(CONFINED);
        assert_shell("msrgate apply");
        assert_in_force();
    }
    expect_holder(DONE);
    assert_shell("msrgate unload && ! grep msrgate /proc/mounts && test ! -e /dev/msrgate");
    assert_no_gate();
}

static void test_changes_to_run_are_survived(void **state)
{
    static const char *const acts[] = {
        "mount -o remount,ro /run",
        "mount -o remount,rw,size=50m /run",
        "rm /run/msrgate.lock /run/msrgate/live /run/msrgate/answers",
        "mount -t tmpfs -o mode=755 over /run",
        "umount -l /run",
        "umount -l /run && mount -t tmpfs -o mode=755 run /run",
    };

    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        print_message("%s\n", acts[i]);
        assert_shell("%s", acts[i]);
        expect_holder(CONFINED);
        assert_in_force();
        assert_shell("msrgate apply 2>/dev/null || ! touch /run/writable 2>/dev/null");
        assert_says(0, AS(alice) "msrgate doctor", "alice has access");
    }
}

static void test_read_only_pins_keep_the_gate_as_it_is(void **state)
{
    assert_shell("mount -o remount,ro " PINS);
    assert_says(1, "msrgate apply", "Read-only file system");
    expect_holder(CONFINED);
    assert_shell("mount -o remount,rw " PINS " && msrgate apply");
}

static void test_commands_take_turns_without_the_lock_file(void **state)
{
    AUTO(gate_close) struct gate gate = {0};

    assert_int_equal(gate_open(&gate), 0);
    assert_fails(unlink("/run/msrgate.lock"), 0);
    FILE *command = popen("echo $$; exec msrgate apply", "r");
    char pid[16];

    assert_non_null(fgets(pid, sizeof(pid), command));
    for (double end = seconds_now() + 20;
         shell("grep -q -- '-> FLOCK .* %ld ' /proc/locks", strtol(pid, NULL, 10));)
        assert_true(seconds_now() < end);
    gate_unlock(&gate);
    assert_int_equal(pclose(command), 0);
}

/* Tracers and sleep */

static void test_tracers_leave_the_hooks_alone(void **state)
{
    assert_shell("test -e " TRACING "trace || mount -t tracefs tracefs " TRACING);
    assert_shell("cd " TRACING " && echo '*_file_permission' >set_ftrace_filter && "
                 "echo function >current_tracer && echo 1 >tracing_on");
    assert_in_force();
    assert_shell("grep -qm 1 bpf_lsm_file_permission " TRACING "trace");
    assert_shell("cd " TRACING " && echo 0 >tracing_on && echo nop >current_tracer && "
                 "echo >set_ftrace_filter && echo 1 >tracing_on");
    assert_in_force();
    assert_shell("cd " TRACING " && echo p:gate/hook bpf_lsm_locked_down >>kprobe_events && "
                 "echo 1 >events/gate/enable");
    assert_in_force();
    assert_shell("cd " TRACING
                 " && echo 0 >events/gate/enable && echo -:gate/hook >>kprobe_events");
    assert_in_force();
}

static void assert_miscalibrated(void)
{
    expect_holder(CONFINED_WITHOUT_IOCTL);
    assert_says(0, "msrgate status", "has moved what `load` measured");
    assert_says(0, "msrgate doctor", "stop the tracer");
}

static void test_tracers_that_change_the_stack_only_refuse(void **state)
{
    assert_shell("test -e " TRACING "trace || mount -t tracefs tracefs " TRACING);
    assert_shell("cd " TRACING " && echo '*_locked_down' >set_ftrace_filter && "
                 "echo function_graph >current_tracer && echo 1 >tracing_on");
    assert_miscalibrated();
    assert_shell("cd " TRACING " && echo nop >current_tracer && echo >set_ftrace_filter");
    assert_shell("cd " TRACING " && echo r:gate/back security_locked_down >>kprobe_events && "
                 "echo 1 >events/gate/enable");
    assert_miscalibrated();
    assert_shell("cd " TRACING
                 " && echo 0 >events/gate/enable && echo -:gate/back >>kprobe_events");
    assert_in_force();
}

/* pm_test goes through every step of a suspend except the firmware's. */
static void test_suspend_is_survived(void **state)
{
    assert_shell("echo 0 >/sys/module/suspend/parameters/pm_test_delay && "
                 "echo core >/sys/power/pm_test && echo mem >/sys/power/state");
    /* CPU 1 was offline meanwhile. */
    reset_registers();
    assert_in_force();
    assert_says(1, "msrgate doctor", "CPUs 1 keep out");
    assert_says(127, AS(alice) "rdmsr -p 1 0x202", "Permission denied");
    assert_shell("msrgate hotplug 1 && " AS(alice) "rdmsr -p 1 0x202 >/dev/null");
    assert_says(127, AS(alice) "rdmsr -p 1 0x20f", "Permission denied");
}

#define holder_test(test) cmocka_unit_test_setup(test, start_holder)
#define unloaded_test(test) cmocka_unit_test_setup(test, start_unloaded)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        unloaded_test(old_load_is_refused_while_ftrace_is_off),
        unloaded_test(test_a_first_load_in_a_private_mount_namespace_is_refused),
        unloaded_test(test_a_namespace_from_before_load_leaves_the_gate_alone),
        holder_test(test_a_container_leaves_the_gate_alone),
        holder_test(test_changes_to_run_are_survived),
        holder_test(test_read_only_pins_keep_the_gate_as_it_is),
        root_test(test_commands_take_turns_without_the_lock_file),
        holder_test(test_unmounting_the_pins_is_survived),
        unloaded_test(test_load_is_refused_while_ftrace_could_be_turned_off),
        holder_test(test_ftrace_stays_on_while_the_gate_is_loaded),
        root_test(test_the_proof_leaves_no_trace),
        holder_test(test_tracers_leave_the_hooks_alone),
        holder_test(test_tracers_that_change_the_stack_only_refuse),
        holder_test(test_suspend_is_survived),
        holder_test(test_the_proof_fails_without_a_hook),
        unloaded_test(old_the_proof_fails_when_ftrace_is_off),
    };

    return run_guest_tests(argc, argv, tests);
}
