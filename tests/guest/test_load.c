/* load and apply. This program comes first in its boot, before any register has been written. */
#include "fixture.h"
#include "stepper.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define OTHER_POLICY "/etc/msrgate/other.yaml"
#define TAINT_FROM_MSR_WRITE 4

static int set_up_without_gate(void **state)
{
    return shell("mkdir -p /etc/msrgate; msrgate unload >/dev/null");
}

static void test_a_failed_load_is_undone(void **state)
{
    write_file(POLICY_PATH, standard_policy);
    /* The last step, after CPU 0's node has been opened to the group. */
    assert_fails(mount("/dev/cpu/1", "/dev/cpu/1", NULL, MS_BIND, NULL), 0);
    assert_fails(mount(NULL, "/dev/cpu/1", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL), 0);
    int status = shell("msrgate load 2>/tmp/errors");
    assert_fails(umount("/dev/cpu/1"), 0);
    assert_int_equal(status, 1);
    assert_shell("grep -q '/dev/cpu/1.*Read-only file system' /tmp/errors");
    assert_no_gate();
}

static void test_load_brings_the_driver_writes_nothing_and_exits(void **state)
{
    assert_shell("rmmod msr");
    load_policy("", standard_policy);
    assert_int_equal(
        strtol(shell_output("cat /proc/sys/kernel/tainted"), NULL, 10) & TAINT_FROM_MSR_WRITE, 0);
    assert_int_equal(shell("ps -C msrgate >/dev/null"), 1);
    assert_shell("msrgate status | grep -q 'group perf'");
    reset_registers();
    run_as(ALICE, expect_confinement);
}

static void open_before_load(void)
{
    int fd = open(OPEN_NODE, O_RDWR);

    assert_unconfined(fd);
    reach_step(1);
    await_step(2);
    assert_confined(fd);
    /* Nobody knows who has reached into this process. */
    assert_refused(pwrite_msr(fd, MASKED, 0), EOPNOTSUPP, 0, MASKED);
}

static void share_memory_and_wait(void)
{
    assert_fails(open("/proc/self/mem", O_RDWR), 0);
    raise(SIGSTOP);
    assert_refused(pwrite_msr(open_msr(0), MASKED, 0), EOPNOTSUPP, 0, MASKED);
}

/* One process is older than `load`, and one starts between every two of its programs. */
static void test_load_binds_older_processes(void **state)
{
    pid_t latecomers[64];
    size_t count = 0;
    int status;

    assert_no_gate();
    reset_registers();
    write_file(POLICY_PATH, standard_policy);
    pid_t elder = start_with_rawio(ALICE, open_before_load);
    await_step(1);
    pid_t loader = steps_start("load");
    for (const char *step; (step = steps_next(loader, &status));) {
        if (strcmp(step, "attach") != 0)
            continue;
        assert_true(count < COUNT_OF(latecomers));
        latecomers[count] = start_as(ALICE, share_memory_and_wait);
        waitpid(latecomers[count++], NULL, WUNTRACED);
    }
    assert_int_equal(status, 0);
    assert_true(count > 10);
    reach_step(2);
    finish(elder);
    while (count--) {
        kill(latecomers[count], SIGCONT);
        finish(latecomers[count]);
    }
}

static void stay_trusted(void)
{
    int fd = open_msr(0);

    reach_step(1);
    await_step(3);
    assert_written(pwrite_msr(fd, NOT_ZERO, GOOD), 0, NOT_ZERO, GOOD);
    assert_confined(fd);
}

static void stay_distrusted(void)
{
    int fd = open_msr(1);

    assert_fails(open("/proc/self/mem", O_RDWR), 0);
    reach_step(2);
    await_step(3);
    assert_refused(pwrite_msr(fd, MASKED, GOOD), EOPNOTSUPP, 1, MASKED);
}

static void test_a_second_load_carries_history_and_descriptors_over(void **state)
{
    pid_t trusted = start_as(ALICE, stay_trusted);

    await_step(1);
    pid_t distrusted = start_as(ALICE, stay_distrusted);
    await_step(2);
    load_policy("", standard_policy);
    assert_int_equal(shell("msrgate unload 2>/dev/null"), 1);
    reach_step(3);
    finish(trusted);
    finish(distrusted);
}

static const char wider_policy[] =
    "version: 1\ngrants: [{group: perf, registers: [{msr: 0x20f, unsafe: true}]}]\n";

static void assert_rejected(const char *cause)
{
    assert_int_equal(shell("msrgate apply --policy " OTHER_POLICY " 2>/tmp/errors"), 2);
    assert_int_equal(shell("msrgate load --policy " OTHER_POLICY " 2>>/tmp/errors"), 2);
    assert_shell("test $(grep -c 'other.yaml.*%s' /tmp/errors) = 2", cause);
    assert_fails(unlink(OTHER_POLICY), 0);
    run_as(ALICE, expect_confinement);
}

static void test_a_policy_that_others_can_write_is_rejected(void **state)
{
    write_file(OTHER_POLICY, wider_policy);
    assert_fails(chown(OTHER_POLICY, ALICE, 0), 0);
    assert_rejected("root");
    write_file(OTHER_POLICY, wider_policy);
    assert_fails(chown(OTHER_POLICY, 0, PERF_GID), 0);
    assert_fails(chmod(OTHER_POLICY, 0664), 0);
    assert_rejected("writ");
}

static void test_a_bad_policy_leaves_the_old_one(void **state)
{
    write_file(OTHER_POLICY, "version: 1\ngrants:\n"
                             "  - {group: perf, registers: [{msr: 0x20f, unsafe: true}]}\n"
                             "  - {group: power, registers: [{msr: 0x10, wirte: 1}]}\n");
    assert_rejected(":4.*wirte");
}

static void read_throughout(void)
{
    int fd = open_msr(0);

    pin_to_cpu(0);
    reach_step(1);
    while (!*(volatile bool *)shared) {
        assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
        assert_read_refused(fd, UNLISTED, EACCES);
    }
}

/* The two policies number their rulesets differently, so a mixture of them would show. */
static void test_apply_is_atomic(void **state)
{
    pid_t reader = start_as(ALICE, read_throughout);

    write_file(OTHER_POLICY, "version: 1\ngrants:\n"
                             "  - {group: power, registers: [{msr: 0x20f, unsafe: true}]}\n"
                             "  - {user: alice, registers: [{msr: 0x202, unsafe: true}]}\n");
    await_step(1);
    for (int round = 0; round < 3; round++)
        assert_shell("msrgate apply --policy " OTHER_POLICY " && msrgate apply");
    *(bool *)shared = true;
    finish(reader);
}

static void expect_closed_node(void)
{
    assert_fails(open("/dev/cpu/1/msr", O_RDONLY), EACCES);
}

static void use_cpu_1(void)
{
    assert_written(pwrite_msr(open_msr(1), KEPT, kept_on(1) | 0x5a), 1, KEPT, kept_on(1) | 0x5a);
}

static void hold_while_offline(void)
{
    int fd = open_msr(1);

    reach_step(1);
    await_step(2);
    assert_read_refused(fd, READ_ONLY, ENXIO);
    reach_step(3);
    await_step(4);
    assert_read_refused(fd, UNLISTED, EACCES);
    read_allowed(fd, READ_ONLY);
    /* The policy was applied while nothing could be read from this CPU. */
    assert_fails(pwrite_msr(fd, KEPT, 0x5a), EACCES);
    assert_int_not_equal(read_allowed(fd, KEPT), 0x5a);
}

static void test_a_cpu_that_returns_stays_closed_until_hotplug(void **state)
{
    pid_t holder = start_as(ALICE, hold_while_offline);

    await_step(1);
    write_file("/sys/devices/system/cpu/cpu1/online", "0");
    assert_shell("msrgate apply");
    reach_step(2);
    await_step(3);
    write_file("/sys/devices/system/cpu/cpu1/online", "1");
    reach_step(4);
    finish(holder);
    run_as(ALICE, expect_closed_node);
    reset_registers();
    assert_shell("msrgate hotplug 1");
    run_as(ALICE, use_cpu_1);
}

static void use_moved_driver(void)
{
    int fd = open(OPEN_NODE, O_RDWR);

    assert_refused(ioctl_msr(fd, MASKED, BAD), EOPNOTSUPP, 0, MASKED);
    assert_refused(ioctl_msr(fd, MASKED, GOOD), EOPNOTSUPP, 0, MASKED);
    assert_read_refused(fd, UNLISTED, EACCES);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
}

/* Another module takes the driver's place in memory, or gives it back on a second run. */
static void test_a_reloaded_driver_is_refused_until_hotplug(void **state)
{
    assert_shell("rmmod msr && { rmmod cpuid 2>/dev/null || modprobe cpuid; } && modprobe msr");
    run_as(ALICE, use_moved_driver);
    assert_shell("msrgate hotplug");
    run_as(ALICE, expect_confinement);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_a_failed_load_is_undone, set_up_without_gate),
        cmocka_unit_test_setup(test_load_brings_the_driver_writes_nothing_and_exits,
                               set_up_without_gate),
        cmocka_unit_test_setup(test_load_binds_older_processes, set_up_without_gate),
        root_test(test_a_second_load_carries_history_and_descriptors_over),
        root_test(test_a_policy_that_others_can_write_is_rejected),
        root_test(test_a_bad_policy_leaves_the_old_one),
        root_test(test_apply_is_atomic),
        root_test(test_a_cpu_that_returns_stays_closed_until_hotplug),
        root_test(test_a_reloaded_driver_is_refused_until_hotplug),
    };

    return run_guest_tests(argc, argv, tests);
}
