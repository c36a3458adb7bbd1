/* `reserve: true` and `grant --reserve`, against the kernel's own perf. Needs a CPU that counts. On
 * a hybrid one, CPU 0 and the last CPU are of different kinds. */
#include "beside_perf.h"
#include "stepper.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#define RESERVE(cpus) \
    "grants: [{group: perf, profiles: [monitor], reserve: true, cpus: " cpus "}]\n"
#define HOLDS_PIN "/run/msrgate/bpf/holds"

static void assert_all_given_back(void)
{
    assert_watchdog_runs();
    assert_perf_counts(0, true);
    assert_perf_counts(1, true);
    assert_fails(access(HOLDS_PIN, F_OK), ENOENT);
}

static void test_perf_is_off_the_grants_cpus_until_it_ends(void **state)
{
    AUTO_CLOSE int before = start_event(1, FLEXIBLE);
    AUTO_CLOSE int own_before = start_event(1, OWN_TASK);
    AUTO_CLOSE int elsewhere = start_event(0, FLEXIBLE);

    assert_true(event_counts(before, 1));
    assert_shell(GRANT_JOB("one") "1 --reserve");
    AUTO_CLOSE int during = start_event(1, FLEXIBLE);
    AUTO_CLOSE int pinned = start_event(1, PINNED);
    AUTO_CLOSE int exclusive = start_event(1, PINNED | EXCLUSIVE | OWN_TASK);
    const int events[] = {before, own_before, during, pinned, exclusive};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        assert_false(event_counts(events[i], 1));
    assert_perf_counts(1, false);
    assert_true(event_counts(elsewhere, 0));
    assert_perf_counts(0, true);
    for (unsigned counter = 0; counter < 4; counter++)
        assert_int_equal(inspect(1, select_register(counter)), 0);
    assert_alice_counts(1);
    assert_says(0, "msrgate status --json", "\"job\":\"one\",\"reserve\":true");
    assert_says(0, "msrgate status --json", "\"reserved\":\"1\"");

    assert_shell("msrgate revoke one");
    assert_true(event_counts(before, 1));
    assert_true(event_counts(own_before, 1));
    assert_true(event_counts(during, 1));
    /* perf never tries a pinned event again by itself. */
    assert_false(event_counts(pinned, 1));
    assert_fails(ioctl(pinned, PERF_EVENT_IOC_ENABLE, 0), 0);
    assert_true(event_counts(pinned, 1));
}

static void test_a_policy_reserves_every_kind_of_cpu_through_an_upgrade(void **state)
{
    const unsigned cpus = (unsigned)get_nprocs();
    AUTO_CLOSE int event = start_event(cpus - 1, FLEXIBLE);
    uint64_t before = 0, after = 0;

    use_policy(PAUSE RESERVE("all"));
    assert_fails(read(event, &before, sizeof(before)), 0);
    assert_shell("taskset -c %u msrgate load", cpus - 1);
    assert_fails(read(event, &after, sizeof(after)), 0);
    assert_int_equal(after, before);
    for (unsigned cpu = 0; cpu < cpus; cpu++)
        assert_perf_counts(cpu, false);
    use_policy(PAUSE RESERVE("0"));
    assert_true(event_counts(event, cpus - 1));
    assert_perf_counts(0, false);
    assert_fails(ioctl(event, PERF_EVENT_IOC_DISABLE, 0), 0);
    assert_shell("msrgate unload");
    assert_perf_counts(0, true);
    assert_watchdog_runs();
}

static void test_a_cpu_is_held_until_its_last_reservation_ends(void **state)
{
    assert_shell(GRANT_JOB("one") "0-1 --reserve && " GRANT_JOB("two") "1 --reserve");
    assert_shell(GRANT_JOB("two") "1 --reserve && msrgate apply");
    assert_says(1, GRANT_JOB("two") "1", "granted already, on other terms");
    assert_shell("msrgate revoke one");
    assert_perf_counts(0, true);
    assert_perf_counts(1, false);
    assert_shell("msrgate revoke two && " GRANT_JOB("three") "1 --reserve");
    assert_perf_counts(1, false);
    assert_shell("msrgate revoke three");
    assert_all_given_back();
}

static void expect_no_access(void)
{
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY), EACCES);
}

static void test_a_pinned_event_refuses_the_reservation_and_nothing_changes(void **state)
{
    int pinned = start_event(1, PINNED);

    assert_says(1, GRANT_JOB("one") "0-1 --reserve", "cannot reserve CPU 1: a pinned perf event");
    write_file(POLICY_PATH, PAUSE RESERVE("all"));
    assert_says(1, "msrgate apply", "cannot reserve CPU 1: a pinned perf event");
    run_as(ALICE, expect_no_access);
    assert_true(event_counts(pinned, 1));
    close(pinned);
    assert_all_given_back();
    assert_shell(GRANT_JOB("one") "0-1 --reserve");
}

static void test_a_kept_watchdog_refuses_the_reservation(void **state)
{
    const char *why = "cannot reserve CPU 1: the policy keeps the NMI watchdog";

    use_policy(KEEP);
    assert_says(1, GRANT_JOB("one") "1 --reserve", why);
    run_as(ALICE, expect_no_access);
    assert_all_given_back();

    use_policy(PAUSE RESERVE("1"));
    write_file(POLICY_PATH, KEEP RESERVE("1"));
    assert_says(1, "msrgate apply", why);
    assert_perf_counts(1, false);
}

static void test_keep_waits_for_a_jobs_reservation(void **state)
{
    assert_shell(GRANT_JOB("one") "1 --reserve");
    write_file(POLICY_PATH, KEEP);
    assert_says(0, "msrgate apply", "stays paused while a job reserves CPUs");
    assert_perf_counts(1, false);
    assert_shell("msrgate revoke one");
    assert_all_given_back();
}

static void test_a_watchdog_turned_on_meanwhile_runs_everywhere_afterwards(void **state)
{
    use_policy(KEEP);
    write_file(WATCHDOG_SETTING, "0");
    assert_shell(GRANT_JOB("one") "1 --reserve");
    write_file(WATCHDOG_SETTING, "1");
    assert_alice_counts(1);
    assert_shell("msrgate revoke one");
    assert_all_given_back();
}

static void test_a_cpu_that_comes_online_is_reserved_by_hotplug(void **state)
{
    set_cpu_online(1, false);
    use_policy(PAUSE RESERVE("0-1"));
    for (int round = 0; round < 2; round++) {
        assert_says(0, "msrgate doctor", "perf is kept off CPUs 0\n");
        set_cpu_online(1, true);
        assert_says(1, "msrgate doctor", "CPUs 1 should be reserved, but perf can take");
        assert_shell("msrgate hotplug 1");
        assert_perf_counts(1, false);
        set_cpu_online(1, false);
    }
    use_policy(PAUSE);
    set_cpu_online(1, true);
    assert_all_given_back();
}

/* perf puts pinned events on in the order in which they were opened. */
static void test_doctor_sees_an_older_pinned_event_break_the_hold(void **state)
{
    int older = start_event(1, PINNED);

    assert_fails(ioctl(older, PERF_EVENT_IOC_DISABLE, 0), 0);
    assert_shell(GRANT_JOB("one") "1 --reserve");
    assert_says(0, AS(alice) "msrgate doctor", "only root can check");
    assert_fails(ioctl(older, PERF_EVENT_IOC_ENABLE, 0), 0);
    assert_true(event_counts(older, 1));
    assert_says(1, "msrgate doctor", "CPUs 1 should be reserved, but perf can take");
    assert_says(0, "msrgate hotplug", "warning: CPU 1 is not reserved: a pinned perf event");
    assert_says(1, GRANT_JOB("two") "1 --reserve", "cannot reserve CPU 1");
    close(older);
    assert_shell("msrgate hotplug");
    assert_says(0, "msrgate doctor", "perf is kept off CPUs 1\n");
    assert_perf_counts(1, false);
}

static void test_a_lost_hold_does_not_keep_apply_from_taking_access_away(void **state)
{
    int older = start_event(1, PINNED);

    assert_fails(ioctl(older, PERF_EVENT_IOC_DISABLE, 0), 0);
    use_policy(PAUSE RESERVE("1"));
    assert_fails(ioctl(older, PERF_EVENT_IOC_ENABLE, 0), 0);
    write_file(POLICY_PATH,
               PAUSE "grants: [{user: bob, cpus: 1, reserve: true, profiles: [monitor]}]");
    assert_says(0, "msrgate apply", "warning: CPU 1 is not reserved");
    close(older);
    assert_says(127, AS(alice) "rdmsr -p 1 0xe7", "Permission denied");
    assert_shell(AS(bob) "rdmsr -p 1 0xe7 >/dev/null");
}

/* Whatever the killed command got done, the next one leaves all in step with the grants. */
static void assert_next_command_mends(void)
{
    if (strstr(shell_output("msrgate status --json 2>/dev/null || :"), "\"reserved\":\"1\"")) {
        assert_shell("grep -qx 0 " WATCHDOG_SETTING);
        assert_perf_counts(1, false);
    } else {
        assert_watchdog_runs();
        assert_perf_counts(1, true);
    }
}

#define STEPS_WITH_PERF                                                                         \
    "change a setting, open a perf event, create a map, pin, update a map, delete from a map, " \
    "unlink"

/* The number of probes while a hold closes varies, so a late step may not be reached. */
static void kill_at_each_step(const char *prepare, const char *command)
{
    assert_shell("%s 2>/dev/null", prepare);
    const struct steps steps = steps_record(command);

    assert_int_equal(steps.status, 0);
    for (size_t step = 0; step < steps.count; step++) {
        bool repeats = step && step + 1 < steps.count &&
                       strcmp(steps.names[step - 1], steps.names[step]) == 0 &&
                       strcmp(steps.names[step + 1], steps.names[step]) == 0;

        if (!strstr(STEPS_WITH_PERF, steps.names[step]) || (repeats && !getenv("EVERY_STEP")))
            continue;
        print_message("step %zu of %zu: %s\n", step + 1, steps.count, steps.names[step]);
        assert_shell("%s 2>/dev/null", prepare);
        steps_kill_at(command, step);
        assert_next_command_mends();
    }
}

static void test_killed_grant(void **state)
{
    kill_at_each_step("msrgate revoke one", "grant one --user alice --profile monitor --cpus 1 "
                                            "--reserve");
}

static void test_killed_revoke(void **state)
{
    kill_at_each_step(GRANT_JOB("one") "1 --reserve", "revoke one");
}

/* Stops the command just before it changes the watchdog's setting, or just after. */
static void kill_at_the_setting(const char *command, bool after)
{
    pid_t child = steps_start(command);
    const char *step;
    int status;

    while ((step = steps_next(child, &status)) && strcmp(step, "change a setting") != 0)
        continue;
    assert_non_null(step);
    if (after)
        assert_non_null(steps_next(child, &status));
    kill(child, SIGKILL);
    assert_null(steps_next(child, &status));
}

static void test_killed_load_and_unload(void **state)
{
    use_policy(PAUSE RESERVE("1"));
    kill_at_the_setting("unload", false);
    assert_shell("grep -qx 0 " WATCHDOG_SETTING);
    assert_next_command_mends();
    assert_watchdog_runs();

    kill_at_the_setting("load", true);
    assert_shell("grep -qx 0 " WATCHDOG_SETTING);
    assert_next_command_mends();
    assert_watchdog_runs();
    assert_shell("msrgate unload");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        perf_test(test_perf_is_off_the_grants_cpus_until_it_ends),
        perf_test(test_a_policy_reserves_every_kind_of_cpu_through_an_upgrade),
        perf_test(test_a_cpu_is_held_until_its_last_reservation_ends),
        perf_test(test_a_pinned_event_refuses_the_reservation_and_nothing_changes),
        perf_test(test_a_kept_watchdog_refuses_the_reservation),
        perf_test(test_keep_waits_for_a_jobs_reservation),
        perf_test(test_a_watchdog_turned_on_meanwhile_runs_everywhere_afterwards),
        perf_test(test_a_cpu_that_comes_online_is_reserved_by_hotplug),
        perf_test(test_doctor_sees_an_older_pinned_event_break_the_hold),
        perf_test(test_a_lost_hold_does_not_keep_apply_from_taking_access_away),
        perf_test(test_killed_grant),
        perf_test(test_killed_revoke),
        perf_test(test_killed_load_and_unload),
    };

    return run_guest_tests(argc, argv, tests);
}
