/* `msrgate selftest`. Tests named faulty_* need a model with that fault, and sound_* one without.
 */
#include "beside.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define ALLOW_WRITES "/sys/module/msr/parameters/allow_writes"
#define PAUSE "watchdog: pause"
#define INCOMPLETE 3

static struct json_object *report;

static void run_selftest(int status)
{
    json_object_put(report);
    report =
        json_tokener_parse(shell_output(AS(alice) "msrgate selftest --json; test $? = %d", status));
    assert_non_null(report);
}

/* Returns how many steps have this name. All of them have this verdict, and mention the words. */
static unsigned assert_steps(const char *name, const char *verdict, const char *words)
{
    struct json_object *steps = json_object_object_get(report, "steps");
    unsigned found = 0;

    for (size_t i = 0; i < json_object_array_length(steps); i++) {
        struct json_object *step = json_object_array_get_idx(steps, i);

        if (strcmp(json_at(step, "/name"), name) != 0)
            continue;
        if (strcmp(json_at(step, "/verdict"), verdict) != 0)
            fail_msg("not %s: %s", verdict, json_object_get_string(step));
        assert_mentions(json_at(step, "/detail"), words);
        found++;
    }
    assert_true(found);
    return found;
}

static unsigned kinds_of_cpu(void)
{
    return access("/sys/devices/cpu_atom", F_OK) == 0 ? 2 : 1;
}

static void sound_without_a_gate_or_a_grant_it_says_so(void **state)
{
    assert_says(INCOMPLETE, AS(alice) "msrgate selftest", "no gate is loaded");
    use_counting_policy("", "");
    assert_says(INCOMPLETE, "msrgate selftest", "does not confine root");
    assert_says(INCOMPLETE, AS(mallory) "msrgate selftest --json", "grants you nothing");
}

static void sound_passes_beside_the_watchdog(void **state)
{
    use_counting_policy("", "");
    run_selftest(0);
    assert_steps("count", "passed", " instructions");
    if (is_intel())
        assert_steps("count-fixed", "skipped", "`watchdog: pause`");
    assert_null(strstr(shell_output("msrgate log --json"), "busy"));
}

static void sound_passes_and_puts_everything_back(void **state)
{
    static const char *const names[] = {"read",         "energy",
                                        "refuse-read",  "refuse-read-ioctl",
                                        "refuse-write", "refuse-write-ioctl",
                                        "refuse-bit",   "put-back"};
    const uint32_t count = is_intel() ? 0x4c1 : 0xc0010201;

    use_counting_policy(PAUSE, "");
    plant(0, select_register(0), 0x1002e);
    plant(0, count, 0x123456789a);
    run_selftest(0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_steps(names[i], "passed", "");
    assert_int_equal(assert_steps("count", "passed", "general0 counted"), kinds_of_cpu());
    if (is_intel())
        assert_int_equal(assert_steps("count-fixed", "passed", "fixed0 counted"), kinds_of_cpu());
    assert_int_equal(inspect(0, select_register(0)), 0x1002e);
    assert_int_equal(inspect(0, count), 0x123456789a);
    assert_says(0, AS(alice) "msrgate release", "no counter of yours");

    assert_string_equal(json_at(report, "/verdict"), "passed");
    assert_string_equal(json_at(report, "/version"), MSRGATE_VERSION);
    assert_string_equal(json_at(report, "/kernel"), shell_output("printf %%s $(uname -r)"));
    assert_mentions(json_at(report, "/cpu_id"), is_intel() ? "GenuineIntel-6-" : "AuthenticAMD-");
    assert_mentions(json_at(report, "/cpu_name"), is_intel() ? "Intel" : "AMD");
}

static void spin(void)
{
    pin_to_cpu(0);
    reach_step(1);
    for (;;)
        run_instructions(SHORT_LOOP);
}

static void sound_other_tasks_on_the_cpu_do_not_make_it_fail(void **state)
{
    use_counting_policy(PAUSE, "");
    pid_t hog = start_as(BOB, spin);

    await_step(1);
    int status = shell(AS(alice) "msrgate selftest >/tmp/out");
    kill(hog, SIGKILL);
    waitpid(hog, NULL, 0);
    assert_says(0, "cat /tmp/out", "passed   count ");
    assert_int_equal(status, 0);
}

static void sound_busy_counters_block_it(void **state)
{
    use_counting_policy(PAUSE, "");
    assert_shell("for select in $(seq %u %u %u); do " AS(alice) "wrmsr -a $select 0x4100c4 2>&- "
                                                                "|| true; done",
                 select_register(0), is_intel() ? 1 : 2, select_register(7));
    run_selftest(INCOMPLETE);
    assert_steps("count", "blocked", "`msrgate release`");
}

static void run_under_monitors(const char *monitors, int status)
{
    AUTO_FREE char *top = xasprintf(PAUSE "\nmonitors: [%s]", monitors);

    use_counting_policy(top, "");
    run_selftest(status);
    assert_null(strstr(shell_output("msrgate monitor list --json"), "\"user\":\"alice\""));
}

static void sound_no_lockout_or_signal_is_even_approached(void **state)
{
    AUTO_FREE char *selects = xasprintf("{name: selects, match: {op: write, verdict: allowed, "
                                        "msr: {value: %u, mask: 0xffffffc0}}, action: lockout}",
                                        select_register(0) & ~0x3fU);

    run_under_monitors("{name: probing, match: {verdict: refused}, threshold: 9, action: lockout}",
                       0);
    assert_steps("count", "passed", "");
    assert_steps("refuse-read", "skipped", "the monitor probing");
    assert_steps("refuse-bit", "skipped", "the monitor probing");

    run_under_monitors(selects, 0);
    assert_steps("count", "skipped", "the monitor selects");
    assert_steps("refuse-write", "passed", "");

    run_under_monitors("{name: first, match: {op: read}, action: log}, {name: second, after: "
                       "first, match: {msr: 0x666}, action: signal, signal: SIGKILL}",
                       0);
    assert_steps("energy", "skipped", "the monitor first");

    run_under_monitors("{name: all, match: {user: alice}, action: lockout}", INCOMPLETE);
    run_under_monitors("{name: bobs, match: {user: bob}, action: lockout}", 0);
    assert_steps("refuse-bit", "passed", "");
}

/* bob is between setting up and starting, so the gate would refuse alice the global control. */
static void sound_no_lockout_comes_of_another_users_stopped_counters(void **state)
{
    use_counting_policy(PAUSE, "");
    const uint64_t enabled = inspect(0, 0x38f);

    assert_shell(AS(bob) "sh -c 'wrmsr -a 0x38f 0 && wrmsr -a 0x189 0x4100c0'");
    use_policy("version: 1\nwatchdog: pause\ngrants: [{group: perf, profiles: [monitor]}]\n"
               "monitors: [{name: probing, match: {verdict: refused}, action: lockout}]\n");
    shell(AS(alice) "msrgate selftest >/tmp/report");
    assert_shell(AS(bob) "sh -c 'wrmsr -a 0x189 0 && wrmsr -a 0x38f %#lx'", enabled);
    assert_shell(AS(alice) "rdmsr 0x38f >/dev/null");
    assert_shell("grep -q 'count.*the monitor probing' /tmp/report");
}

static void sound_a_lockout_is_named(void **state)
{
    use_counting_policy(PAUSE "\nmonitors: [{name: trap, match: {msr: 0x666}, action: lockout}]",
                        "");
    assert_shell("! " AS(alice) "rdmsr 0x666 2>&-");
    run_selftest(INCOMPLETE);
    assert_shell("msrgate unlock alice >/dev/null");
    assert_steps("read", "blocked", "locked you out");
}

static void assert_cause_is_named(const char *word, const char *words)
{
    assert_says(1, AS(alice) "msrgate stat -e cycles true", words);
    assert_says(0, AS(alice) "msrgate stat --json true", word);
    run_selftest(INCOMPLETE);
    assert_steps("count", "blocked", words);
    assert_steps("refuse-write", "passed", "");
    assert_says(0, AS(alice) "msrgate release", "no counter of yours");
}

/* Lockdown cannot be lifted, so this comes last. */
static void sound_it_and_stat_say_why_nobody_can_write(void **state)
{
    use_counting_policy(PAUSE, "");
    write_file(ALLOW_WRITES, "off");
    assert_cause_is_named("[\"allow-writes\"]", "msr.allow_writes is off, so");
    write_file(ALLOW_WRITES, "on");
    write_file("/sys/kernel/security/lockdown", "integrity");
    assert_cause_is_named("[\"lockdown\"]", "the kernel is locked down, and");
}

static void faulty_counts_and_energy_fail(void **state)
{
    use_counting_policy(PAUSE, "");
    run_selftest(1);
    assert_string_equal(json_at(report, "/verdict"), "failed");
    assert_int_equal(assert_steps("count", "failed", " instructions"), kinds_of_cpu());
    assert_steps("energy", "failed", "0.00 W");
    assert_steps("put-back", "passed", "");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_without_a_gate_or_a_grant_it_says_so),
        cmocka_unit_test(sound_passes_beside_the_watchdog),
        cmocka_unit_test(sound_passes_and_puts_everything_back),
        cmocka_unit_test(sound_other_tasks_on_the_cpu_do_not_make_it_fail),
        cmocka_unit_test(sound_busy_counters_block_it),
        cmocka_unit_test(sound_no_lockout_or_signal_is_even_approached),
        cmocka_unit_test(sound_no_lockout_comes_of_another_users_stopped_counters),
        cmocka_unit_test(sound_a_lockout_is_named),
        cmocka_unit_test(sound_it_and_stat_say_why_nobody_can_write),
        cmocka_unit_test(faulty_counts_and_energy_fail),
    };

    return run_guest_tests(argc, argv, tests);
}
