/* Monitors: what they match, when they fire, and what they then do. */
#include "scenario.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define UNLISTED 0x9000
#define MONITORS                                                             \
    GRANT_PERF "  - {msr: 0xfe}\n  - {msr: 0x179}\n  - {msr: 0x198}\n"       \
               "  - {msr: 0x20c, unsafe: true, write: 0xff000000000000ff}\n" \
               "  - {msr: 0x20e, unsafe: true, write: 0xffffffffffffffff}\n" \
               "monitors:\n"

static struct json_object *listing;

static void list_monitors(void)
{
    listing = member_at(report("monitor list"), "/0");
}

static struct json_object *unit_named(const char *name)
{
    struct json_object *unit = element_with(member_at(listing, "/monitors"), "name", name);

    assert_non_null(unit);
    return unit;
}

static struct json_object *entry_of(struct json_object *array, uid_t user)
{
    char uid[16];

    snprintf(uid, sizeof(uid), "%u", user);
    return element_with(array, "uid", uid);
}

/* By the last list_monitors(). */
static void assert_counts(const char *name, uid_t user, uint64_t matches, uint64_t fired)
{
    struct json_object *tally = entry_of(member_at(unit_named(name), "/users"), user);

    if (tally ? number_at(tally, "/matches") != matches || number_at(tally, "/fired") != fired
              : matches || fired)
        fail_msg("%s: expected %lu matches and %lu firings, found %s", name, matches, fired,
                 json_object_to_json_string(tally));
}

static void test_24_units_each_match_by_their_own_predicate(void **state)
{
    static const struct {
        const char *match;
        unsigned of_first, of_second;
    } units[] = {
        {"", 127, 128},
        {"op: read", 7, 128},
        {"op: write", 120, 0},
        {"verdict: allowed", 59, 128},
        {"verdict: refused", 68, 0},
        {"cpu: 0", 109, 128},
        {"cpu: 1", 18, 0},
        {"cpu: {value: 0, mask: 0xfffe}", 127, 128},
        {"cpu: 256", 0, 0},
        {"msr: 0xfe", 1, 128},
        {"msr: 0x800000fe", 4, 0},
        {"msr: {value: 0xfe, mask: 0xff}", 5, 128},
        {"msr: {value: 0x20c, mask: 0xfffffffd}", 120, 0},
        {"value: 0x11", 8, 0},
        {"value: 0x8000000000000011", 16, 0},
        {"value: {value: 0x11, mask: 0xff}", 88, 0},
        {"value: 0", 32, 0}, /* a read has no value, not the value 0 */
        {"user: carol", 0, 128},
        {"user: 1002", 0, 128},
        {"user: {value: 1000, mask: 0xfffffffc}", 0, 128},
        {"user: 0", 0, 0},
        {"op: read, verdict: refused", 4, 0},
        {"op: write, cpu: 1, verdict: refused", 0, 0},
        {"op: write, msr: 0x20c, value: 0x111, cpu: 0, verdict: refused", 64, 0},
    };
    char yaml[4096];
    int used = 0;
    uid_t user = new_user();

    for (size_t i = 0; i < COUNT_OF(units); i++)
        used += sprintf(yaml + used, "- {name: unit%zu, match: {%s}, threshold: 100}\n", i,
                        units[i].match);
    use_policy(MONITORS "%s", yaml);
    /* Each kind of access has its own power of two, so a count tells which kinds matched. */
    perform(user, {PREAD, 0xfe}, {PREAD, 0x179, .cpu = 1, .times = 2},
            {PREAD, 0x800000fe, 0, EACCES, .times = 4}, {PWRITE, 0x20e, 0x11, .times = 8},
            {IOCTL, 0x20e, 0x8000000000000011, .cpu = 1, .times = 16},
            {WRITE, 0x20c, 0, .times = 32}, {PWRITE, 0x20c, 0x111, EACCES, .times = 64});
    perform(CAROL, {PREAD, 0xfe, .times = 128});
    inspect(0, 0xfe);

    list_monitors();
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        sprintf(yaml, "unit%zu", i);
        assert_counts(yaml, user, units[i].of_first, units[i].of_first / 100);
        assert_counts(yaml, CAROL, units[i].of_second, units[i].of_second / 100);
        assert_counts(yaml, 0, 0, 0);
    }
}

static void test_a_unit_fires_at_every_nth_match_of_one_user(void **state)
{
    uid_t below = new_user(), at = new_user(), nearly_twice = new_user(), twice = new_user();

    use_policy(MONITORS "- {name: five, match: {msr: 0xfe}, threshold: 5}\n");
    perform(below, {PREAD, 0xfe, .times = 4});
    perform(at, {PREAD, 0xfe, .times = 4});
    perform(nearly_twice, {PREAD, 0xfe, .times = 9});
    perform(twice, {PREAD, 0xfe, .times = 10});
    perform(at, {PREAD, 0xfe, .cpu = 1});

    list_monitors();
    assert_counts("five", below, 4, 0);
    assert_counts("five", at, 5, 1);
    assert_counts("five", nearly_twice, 9, 1);
    assert_counts("five", twice, 10, 2);
    assert_fields(unit_named("five"), "{'matches': 28, 'fired': 4, 'threshold': 5}");
    assert_length(log_of(below), 0);
    assert_length(log_of(at), 1);
    assert_fields(member_at(log_of(at), "/0"), "{'type': 'monitor', 'monitor': 'five', 'cpu': 1,"
                                               "'action': 'log', 'reason': 'allowed'}");
}

static void test_matches_outside_the_window_do_not_add_up(void **state)
{
    uid_t slow = new_user(), late = new_user();

    use_policy(MONITORS "- {name: brief, match: {msr: 0xfe}, threshold: 3, within: 700ms}\n"
                        "- {name: long, match: {msr: 0xfe}, threshold: 3, within: 1h}\n");
    pid_t other = start_doing(slow, {PREAD, 0xfe, .times = 2}, {PAUSE, .value = 800},
                              {PREAD, 0xfe, .times = 2});
    perform(late, {PREAD, 0xfe}, {PAUSE, .value = 800}, {PREAD, 0xfe, .times = 3});
    finish(other);

    list_monitors();
    assert_counts("brief", slow, 4, 0);
    assert_counts("long", slow, 4, 1);
    assert_counts("brief", late, 4, 1);
}

static void test_after_arms_a_unit_for_that_user_alone(void **state)
{
    uid_t below = new_user(), armed = new_user(), other = new_user();

    /* The chain runs against the order of the file. */
    use_policy(MONITORS "- {name: third, match: {msr: 0x198}, after: second}\n"
                        "- {name: first, match: {msr: 0xfe}, threshold: 2}\n"
                        "- {name: second, match: {msr: 0x179}, after: first}\n"
                        "- {name: again, match: {msr: 0xfe}, after: first}\n");
    perform(below, {PREAD, 0xfe}, {PREAD, 0x179}, {PREAD, 0x198});
    perform(armed, {PREAD, 0x179}, {PREAD, 0xfe, .times = 2}, {PREAD, 0x198}, {PREAD, 0x179},
            {PREAD, 0x198});
    perform(other, {PREAD, 0x179}, {PREAD, 0x198});

    list_monitors();
    assert_counts("second", below, 0, 0);
    assert_counts("second", armed, 1, 1);
    assert_counts("third", armed, 1, 1);
    assert_counts("again", armed, 0, 0);
    assert_counts("second", other, 0, 0);
    assert_counts("third", other, 0, 0);
}

static bool signal_arrives(int milliseconds)
{
    const struct timespec patience = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    return sigtimedwait(&wanted, NULL, &patience) == SIGUSR1;
}

static void expect_a_signal_at_each_third_access(void)
{
    const struct step accesses[] = {
        {PREAD, 0xfe}, {PREAD, UNLISTED, 0, EACCES}, {IOCTL, 0x20e, 1}, {PWRITE, 0x20c, 1}};
    int fd = open_msr(0);

    assert_false(signal_arrives(0));
    for (size_t i = 0; i < COUNT_OF(accesses); i++) {
        take_step(fd, &accesses[i]);
        take_step(fd, &accesses[i]);
        assert_false(signal_arrives(20));
        take_step(fd, &accesses[i]);
        assert_true(signal_arrives(5000));
    }
}

static void test_signal_reaches_the_process_at_the_threshold(void **state)
{
    use_policy(MONITORS "- {name: poke, threshold: 3, action: signal, signal: USR1}\n");
    finish(start_member(new_user(), expect_a_signal_at_each_third_access));
}

static void assert_locked_out(int fd)
{
    for (enum call call = PREAD; call <= IOCTL; call++) {
        take_step(fd, &(struct step){call, 0x20c, 1, EACCES});
        take_step(fd, &(struct step){call, 0x20e, 1, EACCES});
    }
}

static void get_locked_out(void)
{
    int fd = open_msr(0);

    take_step(fd, &(struct step){PREAD, 0xfe, .times = 2});
    take_step(fd, &(struct step){PWRITE, 0x20e, 1});
    take_step(fd, &(struct step){PREAD, 0xfe}); /* the access that fires still passes */
    assert_locked_out(fd);
    reach_step(1);
    await_step(2);
    assert_locked_out(fd);
    reach_step(3);
    await_step(4);
    take_step(fd, &(struct step){PWRITE, 0x20e, 1});
}

static void test_a_lockout_outlasts_apply_and_ends_with_unlock(void **state)
{
    uid_t user = new_user(), other = new_user();

    use_policy(MONITORS "- {name: trap, match: {msr: 0xfe}, threshold: 3, action: lockout}\n");
    pid_t locked = start_member(user, get_locked_out);
    await_step(1);
    perform(other, {PREAD, 0xfe, .times = 2}, {PWRITE, 0x20e, 2});
    assert_mentions(shell_output("msrgate monitor list"), "is locked out by trap");
    assert_non_null(element_with(log_of(user), "reason", "locked-out"));

    use_policy(MONITORS "  []\n");
    assert_shell("msrgate unlock %u", other);
    list_monitors();
    assert_fields(entry_of(member_at(listing, "/lockouts"), user), "{'monitor': null}");
    assert_null(entry_of(member_at(listing, "/lockouts"), other));
    assert_int_equal(shell(AS(alice) "msrgate unlock %u 2>/dev/null", user), 1);
    reach_step(2);
    await_step(3);
    assert_shell("msrgate unlock %u", user);
    reach_step(4);
    finish(locked);
}

static void test_apply_keeps_the_switch_and_counts_of_an_unchanged_unit(void **state)
{
    uid_t user = new_user();

    use_policy(MONITORS "- {name: switched, match: {msr: 0xfe}}\n"
                        "- {name: kept, match: {msr: 0xfe}, threshold: 3}\n"
                        "- {name: changed, match: {msr: 0xfe}, threshold: 9}\n");
    perform(user, {PREAD, 0xfe});
    assert_shell("msrgate monitor disable switched");
    perform(user, {PREAD, 0xfe});
    use_policy(MONITORS "- {name: changed, match: {msr: 0xfe}, threshold: 2}\n"
                        "- {name: switched, match: {msr: 0xfe}}\n"
                        "- {name: kept, match: {msr: 0xfe}, threshold: 3}\n");
    perform(user, {PREAD, 0xfe});
    list_monitors();
    assert_fields(unit_named("switched"), "{'enabled': false}");
    assert_counts("switched", user, 1, 1);
    assert_counts("kept", user, 3, 1);
    assert_counts("changed", user, 1, 0);

    assert_shell("msrgate monitor enable switched");
    perform(user, {PREAD, 0xfe});
    list_monitors();
    assert_counts("switched", user, 2, 2);
    assert_mentions(shell_output("msrgate monitor enable swiched 2>&1; test $? = 2"),
                    "did you mean 'switched'");
}

static void test_counts_are_exact_across_cpus(void **state)
{
    uid_t user = new_user();

    use_policy(MONITORS "- {name: busy, match: {msr: 0xfe}, threshold: 7}\n");
    pid_t other = start_doing(user, {PREAD, 0xfe, .cpu = 1, .times = 35000});
    perform(user, {PREAD, 0xfe, .times = 35000});
    finish(other);
    list_monitors();
    assert_counts("busy", user, 70000, 10000);
}

static unsigned long wake_ups(const struct listener *listener)
{
    return strtoul(shell_output("awk '/^voluntary/ {print $2}' /proc/%d/status", listener->pid),
                   NULL, 10);
}

static void ring_under_a_hostile_name(void)
{
    write_file("/proc/self/comm", "$(echo x);\n'");
    take_step(open_msr(1), &(struct step){PWRITE, 0x20e, 0x42, .cpu = 1});
}

static void test_the_doorbell_wakes_every_waiter(void **state)
{
    const char *policy = MONITORS "- {name: bell, match: {msr: 0x20e}, threshold: 2}\n"
                                  "- {name: noise, match: {msr: 0xfe}}\n";
    uid_t user = new_user();

    use_policy("%s", policy);
    perform(user, {PWRITE, 0x20e, 1, .times = 2}); /* too early to count */
    struct listener printer = listen_with("monitor wait bell --json");
    struct listener runner = listen_with(
        "monitor wait bell -- sh -c 'echo \"$MSRGATE_MONITOR $MSRGATE_MSR $MSRGATE_VALUE "
        "$MSRGATE_CPU $MSRGATE_PROCESS $0\"; exit 7' '$HOME *'");
    struct listener orphan = listen_with("monitor wait noise -- true");
    unsigned long before = wake_ups(&printer);
    usleep(500000);
    assert_int_equal(wake_ups(&printer), before);

    use_policy("%.*s", (int)(strstr(policy, "- {name: noise") - policy), policy);
    assert_mentions(next_line(&orphan), "no monitor named 'noise'");
    assert_int_equal(listener_status(&orphan), 1);
    /* More refusals than the doorbell's ring holds, and one match too few. */
    perform(user, {PREAD, UNLISTED, 0, EACCES, .times = 2000}, {PWRITE, 0x20e, 2});
    await_sleep(&printer);
    await_sleep(&runner);

    finish(start_member(user, ring_under_a_hostile_name));
    assert_next(&printer, "{'monitor': 'bell', 'uid': %u, 'value': '0x42'}", user);
    assert_string_equal(next_line(&runner), "bell 0x20e 0x42 1 $(echo x);\\x0a' $HOME *\n");
    assert_int_equal(listener_status(&printer), 0);
    assert_int_equal(listener_status(&runner), 7);
}

static void test_a_flood_cannot_hide_a_firing_from_a_waiter(void **state)
{
    uid_t earlier = new_user(), user = new_user();

    use_policy(MONITORS "- {name: alarm, match: {msr: 0xfe}}\n- {name: any, match: {op: write}}\n");
    perform(earlier, {PREAD, 0xfe});
    struct listener waiter = listen_with("monitor wait alarm --json");
    kill(waiter.pid, SIGSTOP);
    waitpid(waiter.pid, NULL, WUNTRACED);
    perform(user, {PREAD, 0xfe}, {PWRITE, 0x20e, .times = 1024, .value_stride = 1});
    kill(waiter.pid, SIGCONT);
    assert_next(&waiter, "{'type': 'lost-firing', 'monitor': 'alarm', 'uid': %u}", user);
    assert_int_equal(listener_status(&waiter), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_24_units_each_match_by_their_own_predicate),
        cmocka_unit_test(test_a_unit_fires_at_every_nth_match_of_one_user),
        cmocka_unit_test(test_matches_outside_the_window_do_not_add_up),
        cmocka_unit_test(test_after_arms_a_unit_for_that_user_alone),
        cmocka_unit_test(test_signal_reaches_the_process_at_the_threshold),
        cmocka_unit_test(test_a_lockout_outlasts_apply_and_ends_with_unlock),
        cmocka_unit_test(test_apply_keeps_the_switch_and_counts_of_an_unchanged_unit),
        cmocka_unit_test(test_counts_are_exact_across_cpus),
        cmocka_unit_test(test_the_doorbell_wakes_every_waiter),
        cmocka_unit_test(test_a_flood_cannot_hide_a_firing_from_a_waiter),
    };

    return run_guest_tests(argc, argv, tests);
}
