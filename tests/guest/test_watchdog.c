/* `watchdog: pause` and `keep`, with the kernel's own NMI watchdog. Needs a CPU that counts. */
#include "beside_perf.h"

#include "bpf/abi.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define PAUSED "paused the NMI watchdog"
#define RESUMED "resumed the NMI watchdog"
/* Its boot puts packaging/package-hook there. */
#define UPGRADE "/usr/local/lib/msrgate/package-hook upgrade"
#define FILL_RUN "! cat /dev/zero >>/run/filler 2>/dev/null"
#define LEFT_BY_PERF 0x130076
/* Runs a command where the setting is read-only, as in a container. */
#define WHERE_READ_ONLY(command)                                    \
    "(mount --bind " WATCHDOG_SETTING " " WATCHDOG_SETTING          \
    " && mount -o remount,bind,ro " WATCHDOG_SETTING " && " command \
    "; status=$?; umount " WATCHDOG_SETTING "; exit $status)"

static void expect_busy(void)
{
    AUTO_CLOSE int fd = open_msr(0);
    uint32_t msr = is_intel() ? 0x38d : select_register(0);

    assert_refused(ioctl_msr(fd, msr, 0), EBUSY, 0, msr);
}

static void test_a_file_keeps_the_watchdog_unless_it_says_pause(void **state)
{
    write_file(POLICY_PATH, KEEP MONITOR_FOR_PERF);
    assert_says(0, "msrgate apply", "get EBUSY and most tools fail; fix: set `watchdog: pause`");
    assert_watchdog_runs();
    run_as(ALICE, expect_busy);
    assert_says(0, "msrgate status --json", "\"watchdog\":{\"policy\":\"keep\",\"state\":\"on\"}");

    write_file(POLICY_PATH, PAUSE MONITOR_FOR_PERF);
    assert_says(0, "msrgate apply", PAUSED);
    assert_watchdog_gone();
    assert_alice_counts(1);
    assert_says(0, "msrgate status --json", "{\"policy\":\"pause\",\"state\":\"paused\"}");

    write_file(POLICY_PATH, KEEP MONITOR_FOR_PERF);
    assert_says(0, "msrgate apply", RESUMED);
    assert_watchdog_runs();
}

static void test_only_a_grant_that_can_program_counters_pauses(void **state)
{
    use_policy(PAUSE "grants: [{group: perf, profiles: [energy], registers: [{msr: %u}]}]\n",
               select_register(0));
    assert_watchdog_runs();
    assert_says(0, GRANT_JOB("one") "0-1", PAUSED);
    assert_watchdog_gone();
    assert_shell(GRANT_JOB("two") "1 && msrgate revoke one && msrgate apply");
    assert_alice_counts(1);
    assert_says(0, "msrgate revoke two", RESUMED);
    assert_watchdog_runs();
}

static void leave_a_counter_running(void)
{
    AUTO_CLOSE int fd = open_msr(0);

    assert_fails(ioctl_msr(fd, select_register(0), 0x4100c0), 0);
    if (is_intel())
        assert_fails(ioctl_msr(fd, 0x38d, 0x222), 0);
}

static void test_a_jobs_counters_are_stopped_before_the_watchdog_resumes(void **state)
{
    assert_shell(GRANT_JOB("one") "0");
    run_as(ALICE, leave_a_counter_running);
    assert_shell("msrgate revoke one");
    assert_watchdog_runs();
    assert_null(strstr(shell_output("msrgate log --json"), "taken"));
}

/* Milan keeps the watchdog's event select when the sysctl turns it off. */
static void test_a_watchdog_that_was_off_is_cleared_away_and_stays_off(void **state)
{
    write_file(WATCHDOG_SETTING, "0");
    if (!is_intel())
        assert_int_equal(inspect(0, select_register(0)), LEFT_BY_PERF);
    assert_string_equal(shell_output(GRANT_JOB("one") "0-1 2>&1"), "");
    assert_watchdog_gone();
    assert_string_equal(shell_output("msrgate revoke one 2>&1"), "");
    assert_watchdog_gone();
}

static void set_up_and_start_counters(void)
{
    AUTO_CLOSE int fd = open_msr(0);

    assert_fails(ioctl_msr(fd, select_register(2), 0x100c0), 0);
    assert_fails(ioctl_msr(fd, select_register(3), 0x4100c0), 0);
}

static void test_counters_in_use_are_not_cleared(void **state)
{
    const uint64_t run_by_firmware = 0x53003c;

    use_policy(PAUSE MONITOR_FOR_PERF);
    AUTO_CLOSE int event = start_event(1, FLEXIBLE);
    run_as(ALICE, set_up_and_start_counters);
    plant(0, select_register(1), run_by_firmware);
    plant(0, select_register(0), LEFT_BY_PERF);
    assert_shell("msrgate apply");
    assert_int_equal(inspect(0, select_register(0)), 0);
    assert_int_equal(inspect(0, select_register(1)), run_by_firmware);
    assert_int_equal(inspect(0, select_register(2)), 0x100c0);
    assert_int_equal(inspect(0, select_register(3)), 0x4100c0);
    assert_true(event_counts(event, 1));
    assert_shell("msrgate release --on 0 >/dev/null");
    for (unsigned counter = 1; counter <= 3; counter++)
        plant(0, select_register(counter), 0);
}

static void test_root_turns_it_on_meanwhile(void **state)
{
    use_policy(PAUSE MONITOR_FOR_PERF);
    write_file(WATCHDOG_SETTING, "1");
    assert_says(0, "msrgate status", "should be paused but is on");
    assert_watchdog_runs();
    assert_says(0, "msrgate hotplug", PAUSED);
    assert_watchdog_gone();
    use_policy(PAUSE);
    assert_watchdog_runs();
}

static void test_a_cpu_that_was_offline_is_cleared_when_it_returns(void **state)
{
    set_cpu_online(1, false);
    use_policy(PAUSE MONITOR_FOR_PERF);
    set_cpu_online(1, true);
    if (!is_intel())
        assert_int_equal(inspect(1, select_register(0)), LEFT_BY_PERF);
    assert_shell("msrgate hotplug 1");
    assert_watchdog_gone();
    assert_alice_counts(1);
}

static void test_a_read_only_setting_fails_no_command(void **state)
{
    assert_says(0, WHERE_READ_ONLY("msrgate load --group perf"), "cannot pause the NMI watchdog");
    assert_watchdog_runs();
    assert_says(0, "msrgate hotplug", PAUSED);
    assert_says(0, WHERE_READ_ONLY("msrgate unload"), "the NMI watchdog stays paused");
    assert_watchdog_gone();
    assert_says(1, "msrgate status", RESUMED);
    assert_watchdog_runs();
}

static void hold_the_device(void)
{
    AUTO_CLOSE int fd = open_msr(0);

    reach_step(1);
    await_step(2);
}

static void test_a_full_run_directory_keeps_nothing_paused(void **state)
{
    use_policy(PAUSE MONITOR_FOR_PERF);
    pid_t holder = start_as(ALICE, hold_the_device);
    await_step(1);
    assert_says(1, "msrgate unload", "not unloaded");
    assert_watchdog_gone();

    assert_shell("mount -o remount,size=1m /run && " FILL_RUN);
    assert_says(0, "msrgate unload --force", RESUMED);
    assert_watchdog_runs();
    assert_shell(FILL_RUN);
    const char *said = shell_output("msrgate apply 2>&1");
    assert_mentions(said, PAUSED);
    assert_mentions(said, "No space left");
    assert_watchdog_gone();
    assert_says(0, "msrgate unload --force", RESUMED);
    assert_watchdog_runs();
    assert_shell("rm /run/filler && mount -o remount,size=50%% /run");
    reach_step(2);
    finish(holder);
    assert_shell("msrgate unload");
}

static void test_load_group_pauses_and_an_upgrade_keeps_the_choice(void **state)
{
    assert_says(2, "msrgate load --keep-watchdog", "--keep-watchdog goes with --group");
    assert_says(2, "msrgate load --keep-watchdog --policy " POLICY_PATH, "goes with --group");
    assert_says(0, "msrgate load --group perf --keep-watchdog", "EBUSY");
    assert_shell(UPGRADE " 2>/dev/null");
    assert_watchdog_runs();

    assert_says(0, "msrgate load --group perf --profile monitor,energy", PAUSED);
    assert_string_equal(shell_output(UPGRADE " 2>&1"), "");
    assert_says(0, "msrgate status", "--group perf --profile monitor,energy");
    assert_shell(AS(alice) "rdmsr %s >/dev/null", is_intel() ? "0x611" : "0xc001029b");
    assert_watchdog_gone();
    assert_alice_counts(0);
    assert_says(0, "msrgate unload", RESUMED);
    assert_watchdog_runs();
}

/* That release could not pause it. Needs the releases under /opt/releases. */
static void test_an_upgrade_from_the_first_release_keeps_the_watchdog(void **state)
{
    AUTO_FREE char *layout = xasprintf("\"layout\":%d", MSRGATE_LAYOUT);

    assert_shell("msrgate unload && /opt/releases/bdce0da*/bin/msrgate load --group perf");
    assert_says(0, UPGRADE, "EBUSY");
    assert_says(0, "msrgate status --json", layout);
    assert_watchdog_runs();
}

/* Lockdown lasts until the next boot, so this comes last. */
static void test_where_no_register_can_be_written(void **state)
{
    write_file("/sys/module/msr/parameters/allow_writes", "off");
    assert_says(0, GRANT_JOB("one") "0 --reserve", PAUSED);
    assert_says(0, "msrgate revoke one", RESUMED);
    write_file("/sys/module/msr/parameters/allow_writes", "on");
    write_file("/sys/kernel/security/lockdown", "integrity");
    assert_says(0, GRANT_JOB("one") "0 --reserve", PAUSED);
    assert_perf_counts(0, false);
    assert_says(0, "msrgate unload", RESUMED);
    assert_watchdog_runs();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        perf_test(test_a_file_keeps_the_watchdog_unless_it_says_pause),
        perf_test(test_only_a_grant_that_can_program_counters_pauses),
        perf_test(test_a_jobs_counters_are_stopped_before_the_watchdog_resumes),
        perf_test(test_a_watchdog_that_was_off_is_cleared_away_and_stays_off),
        perf_test(test_counters_in_use_are_not_cleared),
        perf_test(test_root_turns_it_on_meanwhile),
        perf_test(test_a_cpu_that_was_offline_is_cleared_when_it_returns),
        perf_test(test_a_read_only_setting_fails_no_command),
        perf_test(test_a_full_run_directory_keeps_nothing_paused),
        perf_test(test_load_group_pauses_and_an_upgrade_keeps_the_choice),
        perf_test(test_an_upgrade_from_the_first_release_keeps_the_watchdog),
        perf_test(test_where_no_register_can_be_written),
    };

    return run_guest_tests(argc, argv, tests);
}
