/* The policy format, before any name is resolved. */
#include "compile/monitors.h"
#include "policy/policy.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <signal.h>

#define GRANT(keys) "version: 1\ngrants:\n- {group: g, " keys "}\n"
#define RULE(keys) GRANT("registers: [{" keys "}]")
#define BOUND(keys) RULE("msr: 1, write: 0xffff, bounds: [{" keys "}]")
#define MONITOR(keys) "version: 1\nmonitors:\n- {name: m, " keys "}\n"

static const char *messages;

static int parse(const char *text, struct policy *policy)
{
    capture_start();
    int status = policy_parse("p", text, strlen(text), policy);

    messages = capture_end();
    return status;
}

static struct policy accepted(const char *text)
{
    struct policy policy;

    if (parse(text, &policy))
        fail_msg("%s", messages);
    return policy;
}

/* Each case has one fault, which must give one message. */
static void assert_faults(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO(policy_free) struct policy policy;

        if (parse(cases[i][0], &policy) != BAD_INPUT)
            fail_msg("accepted: %s", cases[i][0]);
        assert_contains(messages, cases[i][1]);
        assert_string_equal(strchr(messages, '\n'), "\n");
    }
}

static void assert_limit(struct limit limit, enum limit_unit unit, uint64_t amount)
{
    assert_int_equal(limit.unit, unit);
    assert_int_equal(limit.amount, amount);
}

static void version_1_grants_keep_their_meaning(void **state)
{
    AUTO(policy_free) struct policy policy = {0};

    (void)state;
    assert_int_equal(policy_read("fixtures/policy-v1.yaml", TRUST_ANY_FILE, &policy), 0);
    assert_int_equal(policy.grant_count, 2);
    assert_int_equal(policy.grants[0].kind, SUBJECT_GROUP);
    assert_string_equal(policy.grants[0].profiles[1].name, "energy");
    assert_int_equal(cpuset_count(&policy.grants[0].cpus), MAX_CPUS);
    assert_false(policy.grants[0].unsafe);
    assert_string_equal(policy.exempt[0].name, "4244");

    const struct policy_grant *grant = &policy.grants[1];
    const struct policy_rule *rules = grant->rules;

    assert_int_equal(grant->kind, SUBJECT_USER);
    assert_string_equal(grant->subject, "4243");
    assert_int_equal(grant->cpus.words[0], 0x10f);
    assert_true(grant->unsafe);
    assert_string_equal(grant->allowlist_path, "fixtures/policy-v1.allowlist");
    assert_int_equal(grant->allowlist_count, 2);
    assert_int_equal(grant->rule_count, 4);
    assert_true(rules[0].reg.msr == 0x10 && !rules[0].writable && !rules[0].unsafe);
    assert_true(rules[1].write == 0xff000 && rules[1].writable && !rules[1].keep &&
                rules[1].unsafe);
    assert_string_equal(rules[2].reg.name, "MSR_PKG_POWER_LIMIT");
    assert_true(rules[2].line == 13 && rules[2].keep && rules[2].must_set == 0x8000);
    assert_true(rules[2].bounds[1].low_bit == 17 && rules[2].bounds[1].high_bit == 23);
    assert_limit(rules[2].bounds[0].min, LIMIT_MILLIWATT, 62500);
    assert_limit(rules[2].bounds[1].min, LIMIT_ABSENT, 0);
    assert_limit(rules[2].bounds[1].max, LIMIT_PLAIN, 10);
    assert_limit(rules[3].bounds[0].min, LIMIT_KILOHERTZ, 800000);
    assert_limit(rules[3].bounds[0].max, LIMIT_KILOHERTZ, 2400000);
}

static void version_1_monitors_keep_their_meaning(void **state)
{
    AUTO(policy_free) struct policy policy = {0};
    const struct monitor_unit expected[] = {
        {.access = {0x20000c0000000, 0x20000ffff0000},
         .within_ns = 10000000000,
         .threshold = 100,
         .action = ACTION_LOCKOUT},
        {.access = {0x5000300000000, 0x5ffff00000000},
         .value = {0x8000, 0x8000},
         .user = {4243, 0xffffffff},
         .threshold = 1,
         .after = 1,
         .action = ACTION_SIGNAL,
         .signal = SIGUSR1,
         .disabled = 1},
    };

    (void)state;
    assert_int_equal(policy_read("fixtures/policy-v1.yaml", TRUST_ANY_FILE, &policy), 0);
    assert_int_equal(policy.monitor_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct plan_monitor compiled = monitor_compile(&policy.monitors[i]);

        assert_memory_equal(&compiled.unit, &expected[i], sizeof(expected[i]));
    }
    assert_string_equal(policy.monitors[1].name, "then-writing");
    assert_string_equal(policy.monitors[1].register_name, "MSR_PKG_POWER_LIMIT");
}

static void perf_is_left_alone_unless_the_policy_asks(void **state)
{
    AUTO(policy_free) struct policy silent = accepted(GRANT("profiles: monitor"));
    AUTO(policy_free) struct policy declines = accepted(GRANT("reserve: no") "watchdog: keep");
    AUTO(policy_free) struct policy asks = accepted(GRANT("Reserve: True") "Watchdog: PAUSE");
    AUTO(policy_free) struct policy for_group = {0};

    (void)state;
    assert_int_equal(policy_for_group("g", NULL, &for_group), 0);
    assert_false(silent.pause_watchdog || silent.grants[0].reserve);
    assert_false(declines.pause_watchdog || declines.grants[0].reserve);
    assert_true(asks.pause_watchdog && asks.grants[0].reserve);
    assert_true(for_group.pause_watchdog && !for_group.grants[0].reserve);
}

static void other_spellings_are_read(void **state)
{
    AUTO(policy_free)
    struct policy policy = accepted(
        "Version: 1\nexempt:\nGrants:\n"
        "- {GROUP: g, cpus: [1, 4-5], profiles: monitor, registers: [\n"
        "  {msr: 0XFFFFFFFF, write: 0, Others: KEEP, unsafe: Yes},\n"
        "  {msr: '16', write: 18446744073709551615, unsafe: off,\n"
        "   bounds: [{bits: '63:0', min: 0.25 kw}, {bits: 7, max: 1}]}]}\n"
        "monitors: [{name: a, after: B, action: Signal, within: 1.5min, match: {user: _apt}},\n"
        "           {name: b}]\n");
    const struct policy_rule *rules = policy.grants[0].rules;

    (void)state;
    assert_int_equal(policy.grants[0].cpus.words[0], 0x32);
    assert_string_equal(policy.grants[0].profiles[0].name, "monitor");
    assert_true(rules[0].reg.msr == UINT32_MAX && rules[0].writable && !rules[0].write);
    assert_true(rules[0].keep && rules[0].unsafe);
    assert_true(rules[1].reg.msr == 16 && rules[1].write == UINT64_MAX && !rules[1].unsafe);
    assert_true(rules[1].bounds[0].low_bit == 0 && rules[1].bounds[0].high_bit == 63);
    assert_true(rules[1].bounds[1].low_bit == 7 && rules[1].bounds[1].high_bit == 7);
    assert_limit(rules[1].bounds[0].min, LIMIT_MILLIWATT, 250000);
    assert_int_equal(policy.monitors[0].after, 2);
    assert_int_equal(policy.monitors[0].signal, SIGTERM);
    assert_int_equal(policy.monitors[0].within_ns, 90000000000);
    assert_string_equal(policy.monitors[0].user_name, "_apt");
    assert_int_equal(monitor_compile(&policy.monitors[1]).unit.access.mask, 0);
}

static void faults_in_grants(void **state)
{
    static const char *const cases[][2] = {
        {"# nothing\n", "p:1: error: the policy is empty"},
        {"0x10 0x0\n", "a policy needs keys and values"},
        {"grants: []\n", "the key 'version' is missing"},
        {"version: 2\nnovelty: 1\n", "p:1: error: version: this msrgate reads version 1, not 2"},
        {"version: 1\ngrant: []\n",
         "p:2: error: unknown key 'grant' in a policy; did you mean 'grants'?"},
        {"version: 1\ngrants: {group: g}\n", "grants: needs a list"},
        {"version: 1\ngrants: [{profiles: [a]}]\n", "exactly one of 'group' and 'user'"},
        {"version: 1\nexempt: [0100]\n", "could be octal"},
        {"version: 1\nexempt: [4294967296]\n", "too large"},
        {GRANT("user: u"), "p:3: error: a grant needs exactly one"},
        {GRANT("colour: red"), "use one of group, user, cgroup"},
        {GRANT("cpus: "), "cpus: names no CPU"},
        {GRANT("cpus: []"), "cpus: names no CPU"},
        {GRANT("cpus: 3-1"), "'3-1' is not a list of CPUs"},
        {GRANT("cpus: 4096"), "'4096' is not a list of CPUs"},
        {GRANT("reserve: 0-3"), "p:3: error: reserve: unknown value '0-3'"},
        {GRANT("reserve: [true]"), "p:3: error: reserve: needs a single value"},
        {GRANT("reserved: true"), "did you mean 'reserve'?"},
        {GRANT("watchdog: pause"), "p:3: error: unknown key 'watchdog' in a grant"},
        {"version: 1\nwatchdog: off\n", "p:2: error: watchdog: unknown value 'off'; use one of"},
        {"version: 1\n\nwatchdog: paused\n", "p:3: error: watchdog: unknown value 'paused'; did"},
        {"version: 1\nwatchdog:\n", "p:2: error: watchdog: "},
        {GRANT("allowlist: [a, b]"), "needs a single value"},
        {GRANT("unsafe: ture"), "did you mean 'true'?"},
        {GRANT("registers: [0x10]"), "a rule needs keys and values, as in {msr: ...}"},
        {GRANT("\"\\e[2J\": 1"), "unknown key '\\x1b[2J'"},
    };

    (void)state;
    assert_faults(cases, COUNT_OF(cases));
}

static void faults_in_rules(void **state)
{
    static const char *const cases[][2] = {
        {RULE("write: 1"), "the key 'msr' is missing"},
        {RULE("msr: 0x100000010"), "msr: 0x100000010 is too large"},
        {RULE("msr: 0610"), "could be octal, decimal or hex"},
        {RULE("msr: 38f"), "'38f' is not a whole number"},
        {RULE("msr: 1, write: 0x10000000000000000"), "too large"},
        {RULE("msr: 1, write: -1"), "not a whole number"},
        {RULE("msr: 1, write: true"), "not a whole number"},
        {RULE("msr: 1, write: "), "write: the value is missing"},
        {RULE("msr: 1, wirte: 1"), "did you mean 'write'?"},
        {RULE("msr: 1, write: 1, others: kept"), "others: unknown value 'kept'"},
        {RULE("msr: 1, others: keep"), "others: has no meaning without 'write'"},
        {RULE("msr: 1, write: 3, set: 6"), "set: the bits 0x4 are not in 'write'"},
        {BOUND("max: 1"), "the key 'bits' is missing"},
        {BOUND("bits: 0-64, max: 1"), "not a bit or a range"},
        {BOUND("bits: 16-23, max: 1"), "none of the bits 16-23 is in 'write'"},
        {BOUND("bits: 0-7"), "needs 'min', 'max' or both"},
        {BOUND("bits: 0-7, max: 256"), "256 is too large; the most is 255"},
        {BOUND("bits: 0-7, min: 2, max: 1"), "'min' is above 'max'"},
        {BOUND("bits: 0-7, min: 1GHz, max: 999MHz"), "'min' is above 'max'"},
        {BOUND("bits: 0-7, min: 1W, max: 1GHz"), "mix a power and a frequency"},
        {BOUND("bits: 0-7, max: 1.5"), "followed by one of W, mW"},
        {BOUND("bits: 0-7, max: '1,500W'"), "followed by one of"},
        {BOUND("bits: 0-7, max: 5MW"), "followed by one of"},
        {BOUND("bits: 0-7, max: 1.0005W"), "too many decimal places"},
        {BOUND("bits: 0-7, max: 18446744073709552W"), "too large"},
        {BOUND("bits: 0-7, max: 18446744073709551.616W"), "too large"},
    };

    (void)state;
    assert_faults(cases, COUNT_OF(cases));
}

static void faults_in_monitors(void **state)
{
    static const char *const cases[][2] = {
        {"version: 1\nmonitors: [{action: log}]", "the key 'name' is missing"},
        {"version: 1\nmonitors: [{name: a;reboot}]", "must start with a letter"},
        {"version: 1\nmonitors: [{name: --json}]", "must start with a letter"},
        {MONITOR("") "- {name: M}", "p:4: error: a monitor named 'M' is already on line 3"},
        {MONITOR("after: m"), "'m' would wait for itself"},
        {MONITOR("after: frist") "- {name: first}", "did you mean 'first'?"},
        {MONITOR("match: "), "match: a match needs keys and values"},
        {MONITOR("match: {op: rread}"), "did you mean 'read'?"},
        {MONITOR("match: {op: read, value: 1}"), "only writes have a value"},
        {MONITOR("match: {cpu: 4096}"), "too large"},
        {MONITOR("match: {user: 4294967296}"), "too large"},
        {MONITOR("match: {msr: {mask: 1}}"), "the key 'value' is missing"},
        {MONITOR("match: {msr: {value: 1, mask: 0x100000001}}"), "too large"},
        {MONITOR("match: {msr: {value: 3, mask: 1}}"), "bits 0x2 are not in the mask"},
        {MONITOR("threshold: 0"), "at least 1"},
        {MONITOR("threshold: 4294967296"), "too large"},
        {MONITOR("within: 10"), "followed by one of us, ms, s, min, h"},
        {MONITOR("within: 0s"), "above zero"},
        {MONITOR("action: lokout"), "did you mean 'lockout'?"},
        {MONITOR("signal: KILL"), "no meaning without 'action: signal'"},
        {MONITOR("action: signal, signal: SIGKIL"), "did you mean 'KILL'?"},
        {MONITOR("action: signal, signal: 0"), "0 is no signal"},
        {MONITOR("action: signal, signal: 65"), "too large"},
    };

    (void)state;
    assert_faults(cases, COUNT_OF(cases));
}

static void a_cycle_names_its_members_alone(void **state)
{
    AUTO(policy_free) struct policy policy;

    (void)state;
    assert_int_equal(
        parse(MONITOR("after: a") "- {name: a, after: b}\n- {name: b, after: a}", &policy),
        BAD_INPUT);
    assert_string_equal(messages, "p:4: error: after: 'a' would wait for itself\n"
                                  "p:5: error: after: 'b' would wait for itself\n");
}

static void monitors_and_their_names_are_limited(void **state)
{
    char text[4096] = "version: 1\nmonitors:\n";
    AUTO_FREE char *long_name = xasprintf("%s- name: m%0*d\n", text, MAX_MONITOR_NAME, 0);

    (void)state;
    for (int i = 0; i < MAX_MONITORS; i++)
        sprintf(strchr(text, 0), "- name: m%0*d\n", MAX_MONITOR_NAME - 1, i);

    AUTO(policy_free) struct policy policy = accepted(text);
    AUTO_FREE char *too_many = xasprintf("%s- name: extra\n", text);
    const char *const cases[][2] = {{too_many, "25 items are more than the limit of 24"},
                                    {long_name, "at most 64 letters"}};

    assert_int_equal(policy.monitor_count, MAX_MONITORS);
    assert_faults(cases, COUNT_OF(cases));
}

/* `frame` has a %s for the list's items. */
static void assert_list_holds(const char *frame, const char *item, unsigned limit)
{
    AUTO_FREE char *items = xcalloc(limit + 1, strlen(item) + 1);
    char *end = items;

    for (unsigned i = 0; i < limit; i++)
        end += sprintf(end, "%s,", item);

    AUTO_FREE char *full = xasprintf(frame, items);
    AUTO(policy_free) struct policy policy = accepted(full);

    sprintf(end, "%s", item);

    AUTO_FREE char *overfull = xasprintf(frame, items);
    AUTO_FREE char *cause = xasprintf("%u items are more than the limit of %u\n", limit + 1, limit);
    const char *const cases[][2] = {{overfull, cause}};

    assert_faults(cases, COUNT_OF(cases));
}

static void lists_end_at_their_stated_limits(void **state)
{
    (void)state;
    assert_list_holds("version: 1\ngrants: [%s]", "{group: g, profiles: a}", 2048);
    assert_list_holds(GRANT("profiles: [%s]"), "a", 64);
    assert_list_holds(RULE("msr: 1, write: 1, bounds: [%s]"), "{bits: 0, max: 1}", 8);
    assert_list_holds("version: 1\nexempt: [%s]", "u", 256);
}

static void one_run_reports_every_fault(void **state)
{
    struct policy policy = {0};

    (void)state;
    scratch_write("bad.allowlist", "0x10 zero\n");
    scratch_write("p.yaml", "version: 1\ngrants:\n- {group: g, cpu: 1, allowlist: bad.allowlist}\n"
                            "- {user: u, allowlist: absent}\nmonitors: [{name: m, within: 1}]\n");
    capture_start();
    int status = policy_read("p.yaml", TRUST_ANY_FILE, &policy);

    messages = capture_end();
    assert_int_equal(status, BAD_INPUT);
    assert_null(policy.path);
    assert_contains(messages, "p.yaml:3: error: unknown key 'cpu'");
    assert_contains(messages, "bad.allowlist:1: error: the mask 'zero'");
    assert_contains(messages, "absent: error: cannot read it: No such file");
    assert_contains(messages, "p.yaml:4: error: this grant's allowlist cannot be used");
    assert_contains(messages, "p.yaml:5: error: within:");
}

static void idle_keys_get_a_warning(void **state)
{
    AUTO(policy_free) struct policy policy = accepted(GRANT("unsafe: true"));

    (void)state;
    assert_contains(messages, "p:3: warning: a grant's 'unsafe' covers only its allowlist");
    assert_contains(messages, "p:3: warning: this grant lists no profile");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_grants_keep_their_meaning),
        cmocka_unit_test(version_1_monitors_keep_their_meaning),
        cmocka_unit_test(perf_is_left_alone_unless_the_policy_asks),
        cmocka_unit_test(other_spellings_are_read),
        cmocka_unit_test(faults_in_grants),
        cmocka_unit_test(faults_in_rules),
        cmocka_unit_test(faults_in_monitors),
        cmocka_unit_test(a_cycle_names_its_members_alone),
        cmocka_unit_test(monitors_and_their_names_are_limited),
        cmocka_unit_test(lists_end_at_their_stated_limits),
        cmocka_unit_test(one_run_reports_every_fault),
        cmocka_unit_test(idle_keys_get_a_warning),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
