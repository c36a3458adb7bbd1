/* `msrgate diff` of two files, run as a user runs it. test_meaning has the comparison itself. */
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define DIFF "diff --against old.yaml --policy new.yaml "
#define SKYLAKE "--cpu GenuineIntel-6-55 "
#define MILAN "--cpu AuthenticAMD-25-1 "
#define GRANTS(list) "grants: [" list "]\n"
#define RULES(list) GRANTS("{group: g, registers: [" list "]}")
#define LIMIT(max)                                                                                 \
    "{msr: MSR_PKG_POWER_LIMIT, write: 0x7fff, others: keep, bounds: [{bits: 0-14, max: " max "}]" \
    "}"
#define SAME "Nothing changes.\n"

struct example {
    const char *before, *after, *text;
};

static struct run run_diff(const char *before, const char *after, const char *options)
{
    AUTO_FREE char *old = xasprintf("version: 1\n%s", before);
    AUTO_FREE char *new = xasprintf("version: 1\n%s", after);
    AUTO_FREE char *arguments = xasprintf(DIFF "%s", options);

    scratch_write("old.yaml", old);
    scratch_write("new.yaml", new);
    return run_msrgate(arguments);
}

static void assert_examples(const struct example *examples, size_t count, const char *options)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct run run = run_diff(example->before, example->after, options);

        assert_string_equal(run.err, "");
        assert_string_equal(run.out, example->text);
        assert_int_equal(run.status, strcmp(example->text, SAME) != 0);
    }
}

static void other_words_for_the_same_are_no_difference(void **state)
{
    static const struct example examples[] = {
        {GRANTS("{group: g, profiles: [monitor, energy]}"),
         "profiles: {own: {profiles: [energy]}}\n" GRANTS(
             "{group: g, profiles: [own]}, {group: g, profiles: [monitor]}"),
         SAME},
        {GRANTS("{group: g, profiles: [likwid]}"),
         GRANTS("{group: g, profiles: [monitor], cpus: 3}, {group: g, profiles: [likwid]}"), SAME},
        {RULES(LIMIT("150W")), RULES(LIMIT("100W") ", {msr: 0x610}, " LIMIT("1200")), SAME},
        {"exempt: [a, b, 16]\nmonitors: [{name: m}, {name: n, after: m}]\n",
         "exempt: [0x10, b, a, a]\nmonitors: [{name: n, after: m}, {name: m}]\n", SAME},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples), SKYLAKE);
}

static void registers_bits_bounds_and_cpus_are_named(void **state)
{
    static const struct example examples[] = {
        {RULES("{msr: 0x10}"), RULES("{msr: 0xe7}, {msr: 0xe8}"),
         "group g\n  gains IA32_MPERF, IA32_APERF: read\n  loses IA32_TIME_STAMP_COUNTER: read\n"},
        {RULES("{msr: 0x186, write: 0x4100ff}"), RULES("{msr: 0x186, write: 0x4300ff}"),
         "group g\n  gains IA32_PERFEVTSEL0:\n    was write 0x4100ff\n    now write 0x4300ff\n"
         "    gains bit 17, OS: would count in ring 0\n"},
        {RULES(LIMIT("150W")), RULES(LIMIT("100W")),
         "group g\n  loses MSR_PKG_POWER_LIMIT:\n"
         "    was write 0x7fff, others keep, bits 0-14 in 0..1200\n"
         "    now write 0x7fff, others keep, bits 0-14 in 0..800\n"},
        {GRANTS("{user: u, cpus: 0-3, registers: [{msr: 0xe7}]}"),
         GRANTS("{user: u, cpus: 1-7, registers: [{msr: 0xe7}]}"),
         "user u\n  gains IA32_MPERF on CPUs 4-7: read\n  loses IA32_MPERF on CPU 0: read\n"},
        /* The range that the CPU reports may be narrower than either bound. */
        {GRANTS("{group: g, profiles: [power]}, {group: g, registers: [" LIMIT("100W") "]}"),
         GRANTS("{group: g, profiles: [power]}"),
         "group g\n  loses MSR_PKG_POWER_LIMIT: write 0x7fff, others keep, bits 0-14 in 0..800\n"},
        {"", GRANTS("{group: g, registers: []}"),
         "group g\n  gains opening the device (with no register)\n"},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples), SKYLAKE);
}

static void a_profile_is_one_line_and_hides_no_danger(void **state)
{
    static const struct example examples[] = {
        {GRANTS("{group: a, profiles: [energy]}"),
         GRANTS("{group: b, profiles: [likwid]}, {user: c, profiles: [likwid]}"),
         "group a\n  loses profile energy\ngroup b, user c\n  gains profile likwid\n"},
        {GRANTS("{group: g, cpus: 0-3, profiles: [monitor]}"),
         GRANTS("{group: g, cpus: 0-7, profiles: [monitor]}"),
         "group g\n  gains profile monitor on CPUs 4-7\n"},
        {GRANTS("{group: g, profiles: [monitor]}"),
         GRANTS("{group: g, profiles: [monitor-kernel]}"),
         "group g\n  gains the rest of profile monitor-kernel\n"},
        {"profiles: {jobs: {registers: [{msr: 0xe7}]}}\n",
         "profiles: {jobs: {profiles: [energy], registers: [{msr: 0xe7}]}}\n",
         "profile jobs\n  gains profile energy\n"},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples), SKYLAKE);
    struct run run = run_diff(
        "",
        "profiles: {own: {registers: [{msr: 0xe7}, {msr: 0xe8},\n"
        "  {msr: 0xc0000082, write: 1, unsafe: true}]}}\n" GRANTS("{group: g, profiles: [own]}"),
        SKYLAKE);

    assert_contains(run.out, "LSTAR: write 0x1\n    unsafe: ");
    assert_contains(run.out, "  gains profile own\n");
}

static void monitors_and_settings_are_compared(void **state)
{
    static const struct example examples[] = {
        {"monitors: [{name: m, match: {user: ann}}, {name: gone}]\n",
         "monitors: [{name: m, match: {user: ben}}]\n",
         "changes monitor m\n  was log at 1 match; user ann\n  now log at 1 match; user ben\n"
         "removes monitor gone\n  was log at 1 match\n"},
        {"exempt: [ann]\n", "exempt: [ben]\nwatchdog: pause\naudit: writes\n",
         "changes audit from refusals to writes\nchanges watchdog from keep to pause\n"
         "user ann\n  loses exemption from the policy\n"
         "user ben\n  gains exemption from the policy\n"},
        {GRANTS("{group: g, cpus: 2-3, profiles: [energy]}"),
         GRANTS("{group: g, cpus: 2-3, profiles: [energy], reserve: true}"),
         "adds the reservation against perf on CPUs 2-3\n"},
        {"", GRANTS("{group: \"a\\e[2J\\nb\", profiles: [energy]}"),
         "group a\\x1b[2J\\x0ab\n  gains profile energy\n"},
    };

    (void)state;
    assert_examples(examples, COUNT_OF(examples), SKYLAKE);
}

static void models_and_hosts_with_the_same_change_are_grouped(void **state)
{
    const char *after =
        GRANTS("{group: all, registers: [{msr: IA32_APERF}]},"
               "{group: amd, when: {cpu: 'AuthenticAMD-25-1'}, profiles: [energy]}");
    const char *by_host = GRANTS("{group: g, when: {host: 'gpu*'}, profiles: [energy]}");

    (void)state;
    assert_string_equal(run_diff("", after, SKYLAKE MILAN).out,
                        "On every model:\n  group all\n    gains IA32_APERF: read\n"
                        "On AuthenticAMD-25-1:\n  group amd\n    gains profile energy\n");
    assert_contains(run_diff("", after, "--cpu all").out,
                    "On AuthenticAMD-25-1:\n  group amd\n    gains profile energy\n");
    assert_string_equal(run_diff("", by_host, SKYLAKE "--host gpu1 --host cpu1").out,
                        "On GenuineIntel-6-55 as gpu1:\n  group g\n    gains profile energy\n");
    assert_contains(run_diff("", by_host, SKYLAKE).err, "--host");
}

static void json_has_each_register(void **state)
{
    struct run run = run_diff(RULES(LIMIT("150W")), RULES(LIMIT("100W")), SKYLAKE "--json");

    (void)state;
    assert_int_equal(run.status, 1);
    assert_contains(run.out,
                    "{\"changed\":true,\"differences\":[{\"model\":\"GenuineIntel-6-55\","
                    "\"what\":\"register\",\"change\":\"loses\",\"kind\":\"group\",\"name\":\"g\","
                    "\"msr\":\"0x610\",\"cpus\":\"0-4095\",\"before\":[{");
    assert_contains(run.out, "\"max\":\"0x4b0\"}]}],\"after\":[{");
    assert_contains(run.out, "\"origin\":\"new.yaml\",\"line\":2");
    assert_string_equal(run_diff("", "", SKYLAKE "--json").out,
                        "{\"changed\":false,\"differences\":[]}\n");
}

static void every_error_exits_2(void **state)
{
    static const char *const cases[][2] = {
        {DIFF SKYLAKE, "new.yaml:2: error: unknown profile 'enrgy'"},
        {"diff --against new.yaml --policy old.yaml " SKYLAKE, "new.yaml:2: error: "},
        {"diff --against absent.yaml --policy old.yaml", "absent.yaml: error: cannot read"},
        {"diff --policy old.yaml " SKYLAKE MILAN, "go with --against"},
        {"diff --against old.yaml --policy old.yaml --cpu Intel", "--cpu 'Intel'"},
        {"diff --against old.yaml --policy old.yaml " SKYLAKE ">/dev/full", "cannot write"},
    };

    (void)state;
    run_diff("", GRANTS("{group: g, profiles: [enrgy]}"), SKYLAKE);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = run_msrgate(cases[i][0]);

        assert_int_equal(run.status, 2);
        assert_string_equal(run.out, "");
        assert_contains(run.err, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_words_for_the_same_are_no_difference),
        cmocka_unit_test(registers_bits_bounds_and_cpus_are_named),
        cmocka_unit_test(a_profile_is_one_line_and_hides_no_danger),
        cmocka_unit_test(monitors_and_settings_are_compared),
        cmocka_unit_test(models_and_hosts_with_the_same_change_are_grouped),
        cmocka_unit_test(json_has_each_register),
        cmocka_unit_test(every_error_exits_2),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
