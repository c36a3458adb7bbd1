/* `stat`, `run`, `release` and the log, beside other users, perf and the NMI watchdog. */
#include "beside.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#define PAUSE "watchdog: pause"
#define STAT(user, events)                                                                      \
    start_command(#user, AS(user) "msrgate stat --json --cpus 1 -e " events " -- sh -c 'touch " \
                                  "/tmp/" #user ".ready; exec cat'")
#define SPOILED 0
#define TAKEOVER_WORDS "perf took or rewrote a counter of yours on CPU 1 while the command ran"

/* Ends a `stat` of two events. Each total is within 1% of what is expected, or is withheld. */
static void assert_totals(FILE *stat, const char *user, uint64_t first, uint64_t second)
{
    const uint64_t expected[] = {first, second};
    AUTO_FREE char *path = xasprintf("/tmp/%s.out", user);

    assert_int_equal(end_command(stat), first == SPOILED || second == SPOILED);
    struct json_object *report = json_object_from_file(path);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct json_object *event =
            json_object_array_get_idx(json_object_object_get(report, "events"), i);

        assert_string_equal(json_at(event, "/state"), expected[i] ? "counted" : "taken-over");
        assert_string_equal(json_at(event, "/causes/0"), expected[i] ? "" : "perf-takeover");
        if (expected[i])
            assert_within_percent(strtoull(json_at(event, "/count"), NULL, 10), expected[i], 1);
        else
            assert_string_equal(json_at(event, "/count"), "");
    }
    json_object_put(report);
}

static void assert_nothing_owned(void)
{
    assert_says(0, AS(alice) "msrgate release", "no counter of yours is running");
    assert_says(0, AS(bob) "msrgate release", "no counter of yours is running");
}

static void two_users_count_beside_the_watchdog(void **state)
{
    use_counting_policy("", "");
    assert_string_equal(shell_output("cat /proc/sys/kernel/nmi_watchdog"), "1\n");
    FILE *alice = STAT(alice, "branches,instructions"), *bob = STAT(bob, "instructions,cycles");

    run_short_loop();
    assert_totals(alice, "alice", SHORT_LOOP / 2, SHORT_LOOP);
    run_short_loop();
    assert_totals(bob, "bob", 2 * SHORT_LOOP, 4 * SHORT_LOOP);
    assert_nothing_owned();
    assert_string_equal(shell_output("msrgate log"), "");
}

static void the_watchdog_is_named_with_its_fix(void **state)
{
    const uint32_t msr = is_intel() ? 0x38d : select_register(0);
    AUTO_FREE char *write = xasprintf(AS(alice) "msrgate run wrmsr -p 1 %u 0", msr);

    use_counting_policy("", "");
    const uint64_t before = inspect(COUNTED_CPU, msr);
    assert_says(127, write, "the NMI watchdog is using the counter");
    assert_says(127, write, "`watchdog: pause`");
    assert_int_equal(inspect(COUNTED_CPU, msr), before);
    assert_says(0, "msrgate log", "refused: the NMI watchdog is using");
    assert_says(0, "msrgate log", "`watchdog: pause`");
    assert_says(0, "msrgate log --json", "\"reason\":\"kernel-busy\"");
    assert_says(0, "msrgate log --json", "\"holder\":\"watchdog\"");
    const char *stat = is_intel() ? AS(alice) "msrgate stat -e ref-cycles true"
                                  : AS(alice) "msrgate stat -e r1,r2,r3,r4,r5,r6 true";
    assert_says(1, stat, "the NMI watchdog holds a counter; `watchdog: pause`");

    use_counting_policy(PAUSE, "");
    assert_shell("%s", write);
    assert_says(0, stat, "Counts for");
}

static void a_moment_of_perf_spoils_one_total_and_is_logged(void **state)
{
    use_counting_policy(PAUSE "\nmonitors: [{name: trap, match: {msr: 0}, action: lockout}]", "");
    FILE *follower = start_command("log", "sh -c 'msrgate log --follow --json & touch "
                                          "/tmp/log.ready; cat; kill $!'");
    FILE *alice = STAT(alice, "branches,instructions"), *bob = STAT(bob, "instructions,cycles");

    run_perf_as_carol();
    assert_within_percent(*(uint64_t *)shared, SHORT_LOOP / 2, 1);
    assert_totals(alice, "alice", SPOILED, SHORT_LOOP);
    assert_totals(bob, "bob", SHORT_LOOP, 2 * SHORT_LOOP);
    assert_nothing_owned();

    assert_says(0, "cat /tmp/alice.err", "perf took or rewrote a counter of yours");
    assert_says(0, "msrgate log", "alice CPU 1: perf took or rewrote their counter general0");
    assert_shell("timeout 20 sh -c 'until grep -q takeover /tmp/log.out; do sleep 0.1; done'");
    end_command(follower);
    struct json_object *entry = json_tokener_parse(shell_output("grep takeover /tmp/log.out"));
    assert_string_equal(json_at(entry, "/type"), "takeover");
    assert_string_equal(json_at(entry, "/user"), "alice");
    assert_string_equal(json_at(entry, "/holder"), "perf");
    assert_string_equal(json_at(entry, "/counters"), "general0");
    json_object_put(entry);
    assert_null(strstr(shell_output("msrgate log --suggest"), "perf took"));
    assert_says(0, "msrgate monitor list --json", "\"matches\":0,\"fired\":0");
}

static void intel_run_explains_a_busy_overflow_flag(void **state)
{
    use_policy("version: 1\n" PAUSE "\ngrants: [{group: perf, profiles: [likwid]}]\n");
    assert_shell(AS(bob) "wrmsr -p 1 0x187 0x4100c4");
    assert_says(127, AS(alice) "msrgate run wrmsr -p 1 0x390 0xc00000070000000f",
                "another user is using the counter general1, whose overflow flag");
    assert_shell(AS(bob) "msrgate release >/dev/null");
    assert_shell(AS(alice) "msrgate run wrmsr -p 1 0x390 0xc00000070000000f");
}

static void stat_leaves_perfs_live_counter_alone(void **state)
{
    use_counting_policy(PAUSE, "");
    FILE *alice = STAT(alice, "branches,instructions");
    int perf = start_perf_event(COUNTED_CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);

    run_short_loop();
    assert_totals(alice, "alice", SPOILED, SHORT_LOOP);
    alice = STAT(alice, "branches,instructions");
    run_short_loop();
    assert_totals(alice, "alice", SHORT_LOOP / 2, SHORT_LOOP);
    assert_within_percent(read_perf_event(perf), SHORT_LOOP, 1);
    close(perf);

    /* perf has left its event, its interrupt bit and its count in the first counter. */
    assert_true(inspect(COUNTED_CPU, select_register(0)) >> 20 & 1);
    alice = STAT(alice, "branches,instructions");
    assert_int_equal(inspect(COUNTED_CPU, select_register(0)) >> 16, 0x41);
    run_short_loop();
    assert_totals(alice, "alice", SHORT_LOOP / 2, SHORT_LOOP);
}

static void roots_stat_notices_perf(void **state)
{
    use_counting_policy(PAUSE, "");
    FILE *root = STAT(root, "branches,instructions");

    run_perf_as_carol();
    assert_int_equal(end_command(root), 1);
    assert_says(0, "cat /tmp/root.out", "{\"name\":\"branches:u\",\"state\":\"taken-over\"");
}

static void a_reservation_keeps_every_total_right(void **state)
{
    use_counting_policy(PAUSE, "cpus: 1, reserve: true");
    AUTO_FREE char *log = xstrdup(shell_output("msrgate log | grep -c 'perf took' || true"));
    FILE *alice = STAT(alice, "branches,instructions"), *bob = STAT(bob, "instructions,cycles");

    run_perf_as_carol();
    assert_int_equal(*(uint64_t *)shared, 0);
    assert_totals(alice, "alice", SHORT_LOOP / 2, SHORT_LOOP);
    assert_totals(bob, "bob", SHORT_LOOP, 2 * SHORT_LOOP);
    assert_string_equal(shell_output("msrgate log | grep -c 'perf took' || true"), log);
}

static FILE *start_tool(const char *ending)
{
    AUTO_FREE char *command =
        xasprintf(AS(alice) "msrgate run counting_tool %s %u", ending, select_register(0));

    return start_command("tool", command);
}

/* The companion is held up, so only a command that waits for it can have its words in time. */
static void assert_told_before_the_end(const char *ending)
{
    FILE *tool = start_tool(ending);
    pid_t companion = (pid_t)strtol(
        shell_output("ps -C msrgate -o pid=,stat= | grep -v Z | tail -n 1"), NULL, 10);

    run_perf_as_carol();
    assert_fails(kill(companion, SIGSTOP), 0);
    assert_shell("(sleep 0.3; kill -CONT %d) &", companion);
    assert_int_equal(end_command(tool), 0);
    assert_string_equal(shell_output("grep -c '" TAKEOVER_WORDS "' /tmp/tool.err"), "1\n");
}

static void run_reports_a_takeover_however_the_tool_ends(void **state)
{
    use_counting_policy(PAUSE, "");
    assert_told_before_the_end("exit");
    assert_told_before_the_end("_exit");
    assert_told_before_the_end("fork");

    FILE *tool = start_tool("kill");
    run_perf_as_carol();
    assert_int_equal(end_command(tool), 128 + SIGKILL);
    assert_shell("timeout 3 sh -c \"until grep -q '" TAKEOVER_WORDS
                 "' /tmp/tool.err; do :; done\"");

    assert_int_equal(end_command(start_tool("stop")), 0);
    assert_string_equal(shell_output("cat /tmp/tool.err"), "");
}

static void run_reports_a_takeover_while_the_tool_goes_on(void **state)
{
    use_counting_policy(PAUSE, "");
    FILE *tool = start_tool("exit");

    run_perf_as_carol();
    assert_shell("timeout 20 sh -c 'until test -s /tmp/tool.err; do sleep 0.1; done'");
    assert_int_equal(end_command(tool), 0);
    assert_string_equal(shell_output("grep -c '" TAKEOVER_WORDS "' /tmp/tool.err"), "1\n");
}

static void counters_left_running_are_named_and_released(void **state)
{
    use_counting_policy(PAUSE, "");
    assert_int_equal(end_command(start_tool("exit")), 0);
    assert_says(0, "cat /tmp/tool.err", "left counters running (general0 on CPU 1)");
    assert_says(0, "cat /tmp/tool.err", "`msrgate release --on 1` stops them");
    assert_int_equal(end_command(start_tool("exit")), 0);
    assert_says(0, "cat /tmp/tool.err", "you already have counters running");
    const char *all = is_intel() ? AS(alice) "msrgate stat -e r1,r2,r3,r4 true"
                                 : AS(alice) "msrgate stat -e r1,r2,r3,r4,r5,r6 true";
    assert_says(1, all, "`msrgate release` stops them");

    assert_says(0, AS(bob) "msrgate release", "no counter of yours");
    assert_says(1, AS(bob) "msrgate release --on 1", "another user's");
    assert_says(1, AS(mallory) "msrgate release", "grants you nothing");
    assert_says(0, AS(alice) "msrgate release --on 0", "no counter of yours");
    assert_says(0, AS(alice) "msrgate release --counter general1", "no counter of yours");
    assert_int_equal(inspect(COUNTED_CPU, select_register(0)), 0x4100c4);
    assert_says(0, AS(alice) "msrgate release", "released general0 on CPU 1 from alice");
    assert_int_equal(inspect(COUNTED_CPU, select_register(0)), 0);
    assert_says(0, all, "Counts for");
    assert_says(2, "msrgate release", "needs --on");
}

static void release_spares_the_counters_of_others(void **state)
{
    use_counting_policy(PAUSE, "");
    FILE *bob =
        is_intel() ? STAT(bob, "instructions,ref-cycles") : STAT(bob, "instructions,cycles");

    assert_shell(AS(alice) "wrmsr -a %u 0x4100c4", select_register(2));
    if (is_intel())
        assert_shell(AS(alice) "wrmsr -p 1 0x38d 0x222");
    const uint64_t global = is_intel() ? inspect(COUNTED_CPU, 0x38f) : 0;
    assert_string_equal(shell_output(AS(alice) "msrgate release | wc -l"),
                        is_intel() ? "4\n" : "2\n");
    assert_int_equal(inspect(0, select_register(2)) | inspect(1, select_register(2)), 0);
    if (is_intel()) {
        assert_int_equal(inspect(COUNTED_CPU, 0x38d), 0x200);
        assert_int_equal(inspect(COUNTED_CPU, 0x38f), global);
    }
    run_short_loop();
    assert_totals(bob, "bob", SHORT_LOOP, 2 * SHORT_LOOP);
    assert_nothing_owned();
}

/* The boot makes the package's energy register writable, so that it can be set near its end. */
static void stat_counts_across_a_wrap(void **state)
{
    const uint32_t count = is_intel() ? 0x4c1 : 0xc0010201,
                   energy = is_intel() ? 0x611 : 0xc001029b;
    const uint64_t near_the_end = (1ULL << 48) - 1000;
    const uint64_t two_seconds = 200ULL << (is_intel() ? 14 : 16);

    use_counting_policy(PAUSE, "");
    plant(COUNTED_CPU, count, near_the_end);
    plant(COUNTED_CPU, energy, (1ULL << 32) - two_seconds);
    FILE *alice = STAT(alice, "branches,energy-pkg");
    const uint64_t at_start = inspect(COUNTED_CPU, energy);
    run_short_loop();
    assert_true(inspect(COUNTED_CPU, count) < near_the_end);
    assert_true(at_start >> 31);
    while (inspect(COUNTED_CPU, energy) >= at_start)
        usleep(100000);
    assert_int_equal(end_command(alice), 0);

    struct json_object *report = json_object_from_file("/tmp/alice.out");
    double watts = strtod(json_at(report, "/events/1/joules"), NULL) /
                   strtod(json_at(report, "/seconds"), NULL);
    assert_within_percent(strtoull(json_at(report, "/events/0/count"), NULL, 10), SHORT_LOOP / 2,
                          1);
    assert_within_percent((uint64_t)round(watts), 100, 5);
    assert_int_equal(inspect(COUNTED_CPU, count), near_the_end);
    json_object_put(report);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_users_count_beside_the_watchdog),
        cmocka_unit_test(the_watchdog_is_named_with_its_fix),
        cmocka_unit_test(stat_leaves_perfs_live_counter_alone),
        cmocka_unit_test(roots_stat_notices_perf),
        cmocka_unit_test(run_reports_a_takeover_however_the_tool_ends),
        cmocka_unit_test(run_reports_a_takeover_while_the_tool_goes_on),
        cmocka_unit_test(counters_left_running_are_named_and_released),
        cmocka_unit_test(release_spares_the_counters_of_others),
        cmocka_unit_test(stat_counts_across_a_wrap),
        cmocka_unit_test(a_moment_of_perf_spoils_one_total_and_is_logged),
        cmocka_unit_test(a_reservation_keeps_every_total_right),
        cmocka_unit_test(intel_run_explains_a_busy_overflow_flag),
    };

    return run_guest_tests(argc, argv, tests);
}
