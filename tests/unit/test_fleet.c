/* `when`, the site's profiles, drop-ins and `check` for several machines, as a user runs them. */
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <stdbool.h>
#include <stdio.h>

#define CHECK "check --policy site/policy.yaml "
#define SKYLAKE "--cpu GenuineIntel-6-55 "
#define MILAN "--cpu AuthenticAMD-25-1 "
#define APERF "registers: [{msr: 0xe8}]"
#define LIMIT                                                                                    \
    "registers: [{msr: MSR_PKG_POWER_LIMIT, write: 0x7fff, others: keep, bounds: [{bits: 0-14, " \
    "max: 1200}]}]"
#define READS_APERF "explain --policy site/policy.yaml --group 5000 read 0xe8 "

struct fault {
    const char *text, *message;
};

/* Starts a site with this main file, whose first line is the version, and no drop-in. */
static void write_site(const char *text)
{
    AUTO_FREE char *whole = xasprintf("version: 1\n%s", text);

    assert_int_equal(system("rm -rf site && mkdir -p site/policy.d"), 0);
    scratch_write("site/policy.yaml", whole);
}

static void assert_refused(const char *arguments, const char *message)
{
    struct run run = run_msrgate(arguments);

    assert_contains(run.err, message);
    assert_int_equal(run.status, 2);
}

static void assert_faults(const struct fault *faults, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        write_site(faults[i].text);
        assert_refused(CHECK SKYLAKE, faults[i].message);
    }
}

static void a_condition_chooses_machines(void **state)
{
    static const struct {
        const char *when, *machine;
        bool applies;
    } cases[] = {
        {"cpu: GenuineIntel-6-55", SKYLAKE, true},
        {"cpu: genuineintel-6-8f", "--cpu GenuineIntel-6-8F", true},
        {"cpu: GenuineIntel-6-55", MILAN, false},
        {"cpu: [GenuineIntel-6-55, 'AuthenticAMD-25-*']", MILAN, true},
        {"cpu: AuthenticAMD-0x19-01", MILAN, true},
        {"cpu: 'AuthenticAMD-25-1'", "--cpu AuthenticAMD-25-11", false},
        {"host: 'gpu*'", SKYLAKE "--host GPU01.example.org", true},
        {"host: '*gpu*'", SKYLAKE "--host login.gpu.example.org", false},
        {"host: '*.example.org'", SKYLAKE "--host login.example.org", true},
        {"host: 'gpu*', cpu: '*-6-55'", SKYLAKE "--host gpu1", true},
        {"host: 'gpu*', cpu: '*-6-55'", MILAN "--host gpu1", false},
        {"host: 'gpu*', cpu: '*-6-55'", SKYLAKE "--host cpu1", false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text =
            xasprintf("grants: [{group: 5000, when: {%s}, " APERF "}]\n", cases[i].when);
        AUTO_FREE char *arguments = xasprintf(READS_APERF "%s", cases[i].machine);

        write_site(text);
        if (run_msrgate(arguments).status != !cases[i].applies)
            fail_msg("{%s} on %s", cases[i].when, cases[i].machine);
    }
}

#define WHEN(condition) "grants: [{group: 5000, " APERF ", when: " condition "}]\n"
#define ELSEWHERE(rest) "grants: [{group: g, when: {cpu: 'AuthenticAMD-*'}, " rest "}]\n"

static void a_condition_that_would_mislead_is_an_error(void **state)
{
    static const struct fault faults[] = {
        {WHEN("{}"), "policy.yaml:2: error: "},
        {WHEN(""), "policy.yaml:2: error: "},
        {WHEN("{host: []}"), "has no pattern"},
        {WHEN("{host: ''}"), "policy.yaml:2: error: "},
        {WHEN("{hots: a}"), "hots"},
        {WHEN("{host: 'gpu[01-16]'}"), "no range of numbers"},
        {WHEN("{host: 'a,b'}"), "write a list"},
        {WHEN("{host: 'a[b'}"), "without its ]"},
        {WHEN("{cpu: GenuineIntel-6-55-4}"), "steppings"},
        {ELSEWHERE("profiles: [enrgy]"), "unknown profile 'enrgy'"},
        {ELSEWHERE("registers: [{msr: IA32_APREF}]"), "IA32_APREF"},
        {ELSEWHERE("cpus: 3-1, " APERF), "policy.yaml:2: error: "},
    };

    (void)state;
    assert_faults(faults, COUNT_OF(faults));
}

static void a_pattern_for_no_known_model_gets_a_warning(void **state)
{
    (void)state;
    write_site(WHEN("{cpu: 'GenuineIntel-6-85*5'}"));
    struct run run = run_msrgate(CHECK SKYLAKE);

    assert_int_equal(run.status, 0);
    assert_contains(run.err, "policy.yaml:2: warning: 'GenuineIntel-6-85*5' matches no known");
    assert_contains(run.out, "group 5000 (site/policy.yaml:2): 'when' does not match");
    assert_refused(CHECK SKYLAKE "--strict", "policy.yaml:2: error: ");
}

static void a_profile_gives_what_its_contents_would(void **state)
{
    (void)state;
    write_site("profiles:\n  capped: {profiles: [energy, Inner]}\n  inner: {" LIMIT "}\n"
               "grants: [{group: 5000, profiles: [CAPPED]}]\n");
    scratch_write("plain.yaml",
                  "version: 1\ngrants: [{group: 5000, profiles: energy, " LIMIT "}]\n");
    assert_int_equal(
        run_msrgate("diff --policy site/policy.yaml --against plain.yaml " SKYLAKE).status, 0);
    assert_contains(run_msrgate(CHECK SKYLAKE).out, "profile inner, site/policy.yaml:4\n");
    assert_contains(run_msrgate(CHECK SKYLAKE "--group 6000 --profile inner").out,
                    "MSR_PKG_POWER_LIMIT");
    assert_contains(
        run_msrgate("explain --policy site/policy.yaml --group 5000 write 0x610 1201 " SKYLAKE).out,
        "(profile inner, site/policy.yaml:4)");
}

static void cycles_and_clashes_are_errors(void **state)
{
    static const struct fault faults[] = {
        {"profiles: {a: {profiles: [a]}}\n", "profile a includes itself"},
        {"profiles:\n  a: {profiles: [b]}\n  b: {profiles: [A]}\n",
         "policy.yaml:4: error: profile a includes itself: a (site/policy.yaml:3) -> b"},
        {"profiles: {Monitor: {" APERF "}}\n", "also defined by msrgate itself"},
        {"profiles: {reserve: {" APERF "}}\n", "choose another"},
        {"profiles: {a: {" APERF "}, A: {" APERF "}}\n", "policy.yaml:2: error: "},
        {"profiles: {a: {profiles: [absent]}}\n", "unknown profile 'absent'"},
        {"profiles: {'a,b': {" APERF "}}\n", "policy.yaml:2: error: "},
        {"profiles: {a: {registers: [{msr: 0xc0000082, write: 1}]}}\n", "unsafe"},
        {"profiles: [a]\n", "needs names"},
    };

    (void)state;
    assert_faults(faults, COUNT_OF(faults));
    write_site("profiles: {a: {" APERF "}}\n");
    scratch_write("site/policy.d/b.yaml", "\nprofiles: {A: {" APERF "}}\n");
    struct run run = run_msrgate(CHECK SKYLAKE);

    assert_int_equal(run.status, 2);
    assert_contains(run.err, "site/policy.d/b.yaml:2");
    assert_contains(run.err, "site/policy.yaml:2");
}

static void write_chain_of_profiles(int depth)
{
    AUTO_FREE char *text = xstrdup("grants: [{group: 5000, profiles: [p1]}]\nprofiles:\n");

    for (int i = 1; i < depth; i++)
        xappend(&text, "", "  p%d: {profiles: [p%d, p%d]}\n", i, i + 1, i + 1);
    xappend(&text, "", "  p%d: {" APERF "}\n", depth);
    write_site(text);
}

static void profiles_nest_eight_deep(void **state)
{
    (void)state;
    write_chain_of_profiles(8);
    assert_int_equal(run_msrgate(READS_APERF SKYLAKE).status, 0);
    write_chain_of_profiles(9);
    assert_refused(CHECK SKYLAKE, "nested deeper than 8 levels");
}

static void drop_ins_add_to_the_main_file(void **state)
{
    (void)state;
    write_site("grants: [{group: 6000, profiles: [own]}]\nmonitors: [{name: m, after: n}]\n");
    scratch_write("site/policy.d/b.yaml",
                  "\xef\xbb\xbfProfiles:\r\n\town: {" APERF "}\r\nmonitors: [{name: n}]");
    scratch_write("site/policy.d/a.yaml",
                  "version: 1\n\ngrants: [{group: 5000, registers: [{msr: 0xe7}]}]\n");
    scratch_write("site/policy.d/empty.yaml", "# nothing yet\n");
    scratch_write("site/policy.d/.hidden.yaml", "[");
    scratch_write("site/policy.d/a.yaml.rpmnew", "[");
    scratch_write("site/policy.d/c.yml", "[");
    struct run run = run_msrgate(CHECK SKYLAKE);

    assert_int_equal(run.status, 0);
    assert_string_equal(
        run.err, "site/policy.d/c.yml: warning: not read: the name of a drop-in ends in .yaml\n");
    assert_contains(run.out, "site/policy.d/a.yaml:3\n");
    assert_contains(run.out, "profile own, site/policy.d/b.yaml:2\n");
    assert_contains(run_msrgate("check site/policy.d/b.yaml " SKYLAKE).out, "group 6000");
}

static void each_fault_names_its_own_file(void **state)
{
    static const struct fault faults[] = {
        {"\ngrants: [{group: g, profils: x}]", "site/policy.d/a.yaml:2: error: "},
        {"\n\nmonitors: [{name: m}]", "site/policy.d/a.yaml:3: error: "},
        {"watchdog: keep",
         "a.yaml:1: error: watchdog: 'keep' here, but 'pause' at site/policy.yaml:2"},
        {"version: 2", "a.yaml:1: error: "},
        {"drop-ins: false", "belongs in the main file"},
        {"grants: [{group: g, allowlist: absent}]", "site/policy.d/absent"},
    };

    (void)state;
    write_site("watchdog: pause\nmonitors: [{name: m}]\n");
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        scratch_write("site/policy.d/a.yaml", faults[i].text);
        assert_refused(CHECK SKYLAKE, faults[i].message);
    }
}

/* A released file of another name may lie beside a policy.d, and has always stood alone. */
static void only_policy_yaml_has_drop_ins_unasked(void **state)
{
    const char *other = "explain --policy site/other.yaml --group 5000 read 0xe8 " SKYLAKE;

    (void)state;
    write_site("drop-ins: false\n");
    scratch_write("site/policy.d/a.yaml", "grants: [{group: 5000, " APERF "}]\n");
    assert_int_equal(run_msrgate(READS_APERF SKYLAKE).status, 1);
    scratch_write("site/other.yaml", "version: 1\n");
    struct run run = run_msrgate(other);

    assert_int_equal(run.status, 1);
    assert_contains(run.err, "policy.d is not read");
    scratch_write("site/other.yaml", "version: 1\ndrop-ins: true\n");
    assert_int_equal(run_msrgate(other).status, 0);
}

static void write_grants(const char *path, int count)
{
    AUTO_FCLOSE FILE *file = fopen(path, "w");

    fputs("grants:\n", file);
    for (int i = 0; i < count; i++)
        fputs("- {group: 5000, " APERF "}\n", file);
}

static void the_limits_hold_for_all_files_together(void **state)
{
    (void)state;
    write_site("");
    write_grants("site/policy.d/a.yaml", 2000);
    write_grants("site/policy.d/b.yaml", 48);
    assert_int_equal(run_msrgate(READS_APERF SKYLAKE).status, 0);
    write_grants("site/policy.d/b.yaml", 49);
    assert_refused(CHECK SKYLAKE, "site/policy.d/b.yaml:50: error: ");

    write_site("");
    assert_int_equal(system("cd site/policy.d && seq -f %g.yaml 1024 | xargs touch"), 0);
    assert_int_equal(run_msrgate(CHECK SKYLAKE).status, 0);
    scratch_write("site/policy.d/last.yaml", "");
    assert_refused(CHECK SKYLAKE, "limit of 1024 drop-ins");
}

static void an_optional_account_may_be_absent(void **state)
{
    (void)state;
    write_site("grants: [{group: no-such-group, registers: [{msr: 0x10}]}]\n");
    assert_refused(CHECK, "unknown group 'no-such-group'");
    write_site("grants: [{group: no-such-group, optional: true, registers: [{msr: 0x10}]}]\n");
    struct run run = run_msrgate(CHECK);

    assert_int_equal(run.status, 0);
    assert_contains(run.err, "policy.yaml:2: warning: unknown group 'no-such-group'");
    /* Its arrival must not make the policy invalid. */
    write_site("grants: [{group: no-such-group, optional: true, profiles: [enrgy]}]\n");
    assert_refused(CHECK, "unknown profile 'enrgy'");
}

static void check_takes_several_machines(void **state)
{
    (void)state;
    write_site("grants: [{group: 5000, " LIMIT "}, {group: 5000, when: {host: 'gpu*'}, " APERF
               "}]\n");
    struct run run = run_msrgate(CHECK SKYLAKE "--host gpu1 --host cpu1");

    assert_int_equal(run.status, 0);
    assert_contains(run.out, "GenuineIntel-6-55 as gpu1  2 of 2 grants");
    assert_contains(run.out, "GenuineIntel-6-55 as cpu1  1 of 2 grants");
    write_site(ELSEWHERE("registers: [{msr: 0xc0000082, write: 1}]"));
    run = run_msrgate(CHECK SKYLAKE MILAN "--host a");
    assert_int_equal(run.status, 2);
    assert_contains(run.out, "invalid  AuthenticAMD-25-1");
    assert_contains(run.err, "[AuthenticAMD-25-1 as a]");
    assert_contains(run_msrgate(CHECK SKYLAKE MILAN "--json").out, "\"valid\":false,\"models\":[{");

    write_site("grants: [{group: 5000, profiles: [monitor]}]\n");
    run = run_msrgate(CHECK "--cpu all");
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "valid    HygonGenuine-24-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_condition_chooses_machines),
        cmocka_unit_test(a_condition_that_would_mislead_is_an_error),
        cmocka_unit_test(a_pattern_for_no_known_model_gets_a_warning),
        cmocka_unit_test(a_profile_gives_what_its_contents_would),
        cmocka_unit_test(cycles_and_clashes_are_errors),
        cmocka_unit_test(profiles_nest_eight_deep),
        cmocka_unit_test(drop_ins_add_to_the_main_file),
        cmocka_unit_test(each_fault_names_its_own_file),
        cmocka_unit_test(only_policy_yaml_has_drop_ins_unasked),
        cmocka_unit_test(the_limits_hold_for_all_files_together),
        cmocka_unit_test(an_optional_account_may_be_absent),
        cmocka_unit_test(check_takes_several_machines),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
