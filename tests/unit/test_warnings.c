/* The linter's warnings, and `check --strict`. */
#include "compile/lint.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <glob.h>

#define SKYLAKE "GenuineIntel-6-55"
#define ZEN "AuthenticAMD-25-1"
#define STRICT "check --strict --cpu " SKYLAKE " --policy "
#define UNKNOWN "writing is not known to be harmless on "

static glob_t examples;

static void load_rule(const char *cpu_id, const char *rule, const char *more)
{
    AUTO_FREE char *keys = xasprintf("registers: [{%s%s}]", rule, more);

    resolve_grant(cpu_id, RESOLVE_TO_ENFORCE, keys);
    assert_int_equal(resolved.plan.rule_count, 1);
}

static void assert_silent(const char *cpu_id, const char *rule)
{
    load_rule(cpu_id, rule, "");
    assert_string_equal(resolved.messages, "");
}

static void assert_warns(const char *cpu_id, const char *rule, const char *cause)
{
    load_rule(cpu_id, rule, "");
    assert_contains(resolved.messages, "p:3: warning: ");
    assert_contains(resolved.messages, cause);
    assert_contains(resolved.messages, "mark the rule 'unsafe: true'");
    load_rule(cpu_id, rule, ", unsafe: true");
    assert_string_equal(resolved.messages, "");
}

static void known_hazards_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *cpu_id, *msr, *cause;
    } cases[] = {
        {SKYLAKE, "0xe7", "scheduler"},        {ZEN, "0xe8", "scheduler"},
        {ZEN, "0xc0000200", "bandwidth"},      {ZEN, "0xc0010016", "I/O"},
        {ZEN, "0xc0010400", "machine checks"}, {SKYLAKE, "0x2c2", "in-field scan"},
        {SKYLAKE, "0x982", "encryption"},      {SKYLAKE, "0x1ad", "overclock"},
        {SKYLAKE, "0x1fc", "thermal"},         {SKYLAKE, "0x601", "current"},
        {SKYLAKE, "0x1309", "reloads"},        {SKYLAKE, "0x14c1", "reloads"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *read = xasprintf("msr: %s", cases[i].msr);
        AUTO_FREE char *write = xasprintf("%s, write: 0xff", read);

        assert_silent(cases[i].cpu_id, read);
        assert_warns(cases[i].cpu_id, write, cases[i].cause);
    }
    assert_warns(SKYLAKE, "msr: 0x985", "reading would reveal addresses");
    assert_warns(SKYLAKE, "msr: 0x98a, write: 0", "redirect user interrupts");
}

static void reading_energy_warns_but_its_profile_does_not(void **state)
{
    (void)state;
    assert_warns(SKYLAKE, "msr: PKG_ENERGY_STATUS", "CVE-2020-8694");
    assert_warns(SKYLAKE, "msr: 0x619", "CVE-2020-8694");
    assert_warns("HygonGenuine-24-1", "msr: 0xc001029a", "CVE-2020-8694");
    assert_silent(SKYLAKE, "msr: 0x606");
    resolve_grant(SKYLAKE, RESOLVE_TO_ENFORCE, "profiles: [energy]");
    assert_string_equal(resolved.messages, "");
}

static void a_write_warns_unless_it_is_known_to_be_harmless_on_that_model(void **state)
{
    (void)state;
    assert_warns(SKYLAKE, "msr: 0x999, write: 0", "0x999: " UNKNOWN SKYLAKE);
    assert_warns(SKYLAKE, "msr: 0x34, write: 1", UNKNOWN);
    assert_silent(SKYLAKE, "msr: 0x999");
    assert_silent(SKYLAKE, "msr: 0x186, write: 0xffe7ffff");
    assert_warns(ZEN, "msr: 0x186, write: 0xffc5ffff", UNKNOWN ZEN);
    assert_warns(SKYLAKE, "msr: 0x186, write: 0xffcdffff", "bit 19, PC: would drive");
    assert_silent(SKYLAKE, "msr: 0x309, write: 0xffffffffffffffff");
    assert_silent(ZEN, "msr: 0xc0010000, write: 0xffc7ffff");
    assert_silent(SKYLAKE, "msr: 0x620, write: 0x7f7f");
    assert_warns("GenuineIntel-6-5E", "msr: 0x620, write: 0x7f7f", UNKNOWN);
    assert_silent(SKYLAKE, "msr: 0x8b, write: 0");
    assert_warns(SKYLAKE, "msr: 0x8b, write: 1", "bit 0");
}

static void uncore_registers_are_not_taken_for_another_models(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"GenuineIntel-6-2D", "0xd10"}, {"GenuineIntel-6-2D", "0xd90"},
        {"GenuineIntel-6-3E", "0xdd6"}, {"GenuineIntel-6-2F", "0xc81"},
        {"GenuineIntel-6-3C", "0x391"}, {"GenuineIntel-6-1A", "0x391"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *rule = xasprintf("msr: %s, write: 0xff", cases[i][1]);
        AUTO_FREE char *policy =
            xasprintf("version: 1\ngrants: [{group: 7, registers: [{%s}]}]", rule);

        assert_warns(cases[i][0], rule, "uncore");
        assert_int_not_equal(resolve_text(SKYLAKE, RESOLVE_TO_ENFORCE, policy), 0);
    }
    assert_silent("GenuineIntel-6-2D", "msr: 0xdd6");
}

static void a_site_may_copy_any_profiles_rule_but_energys(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_get();

    for (const struct model *model = catalog->models;
         model < catalog->models + catalog->model_count; model++) {
        const bool *first = memchr(model->numbers, true, sizeof(model->numbers));
        AUTO_FREE char *id =
            xasprintf("%s-%u-%tx", model->vendor, model->family, first - model->numbers);

        resolve_grant(id, RESOLVE_TO_INSPECT,
                      "profiles: [monitor-kernel-anythread, power, likwid, pcm, turbostat]");
        for (size_t i = 0; i < resolved.plan.rule_count; i++) {
            AUTO_FREE char *doubt = describe_doubt(resolved.machine, &resolved.plan.rules[i]);

            if (doubt)
                fail_msg("%s: 0x%x: %s", id, resolved.plan.rules[i].msr, doubt);
        }
    }
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void write_allowlist_policy(unsigned unknown_registers, const char *keys)
{
    AUTO_FREE char *list = xstrdup("0x10 0\n0x611 0");
    AUTO_FREE char *policy = xasprintf("version: 1\ngrants: [{group: 7, allowlist: list%s}]", keys);

    for (unsigned i = 0; i < unknown_registers; i++)
        xappend(&list, "\n", "0x%x 0xff", 0x5000 + i);
    scratch_write("list", list);
    scratch_write("policy", policy);
}

static void a_long_allowlist_gets_one_line_for_each_cause(void **state)
{
    (void)state;
    write_allowlist_policy(300, "");
    struct run run = run_msrgate("check --cpu " SKYLAKE " --policy policy");

    assert_int_equal(run.status, 0);
    assert_int_equal(count_of(run.err, "\n"), 2);
    assert_contains(run.err, "list:2: warning: MSR_PKG_ENERGY_STATUS (0x611): reading");
    assert_contains(run.err, "list:3: warning: 0x5000 and 299 more");
    assert_contains(run.err, "mark the grant");
    run = run_msrgate(STRICT "policy");
    assert_int_equal(count_of(run.err, ": error: "), 301);
    assert_contains(run.err, "list:302: error: 0x512b: ");
    write_allowlist_policy(9, "");
    assert_int_equal(count_of(run_msrgate("check --cpu " SKYLAKE " --policy policy").err, "\n"),
                     10);
    write_allowlist_policy(300, ", unsafe: true");
    run = run_msrgate(STRICT "policy");
    assert_int_equal(run.status, 0);
    assert_string_equal(run.err, "");
}

static void strict_makes_every_warning_an_error(void **state)
{
    (void)state;
    static const char *const grants[] = {
        "{group: 7, registers: [{msr: 0xe7, write: 1}]}", /* from the linter */
        "{group: 7, registers: [{msr: AMD_HWCR}]}",       /* from resolving */
        "{group: 7}",                                     /* from reading the file */
    };
    static const char *const formats[] = {STRICT "policy", STRICT "policy --json",
                                          STRICT "policy --allowlist"};

    for (size_t i = 0; i < COUNT_OF(grants); i++) {
        AUTO_FREE char *policy = xasprintf("version: 1\ngrants:\n- %s\n", grants[i]);

        scratch_write("policy", policy);
        struct run run = run_msrgate("check --cpu " SKYLAKE " --policy policy");

        assert_int_equal(run.status, 0);
        assert_contains(run.err, "policy:3: warning: ");
        run = run_msrgate(formats[i]);
        assert_int_equal(run.status, 2);
        assert_contains(run.err, "policy:3: error: ");
        assert_null(strstr(run.err, "warning"));
        assert_string_equal(run.out, "");
    }
}

static void profiles_and_examples_pass_strict(void **state)
{
    (void)state;
    /* `power` warns that its ranges cannot be read from here. */
    scratch_write("policy",
                  "version: 1\ngrants: [{group: 7, profiles: [monitor, monitor-kernel, "
                  "monitor-anythread, monitor-kernel-anythread, energy, likwid, pcm, turbostat]}]");
    assert_int_equal(run_msrgate(STRICT "policy").status, 0);
    assert_int_equal(run_msrgate("check --strict --cpu " ZEN " --policy policy").status, 0);
    assert_true(examples.gl_pathc >= 4);
    for (size_t i = 0; i < examples.gl_pathc; i++) {
        /* Their groups need not exist here. */
        AUTO_FREE char *copy = xasprintf(
            "sed 's/group: [a-z]*/group: 7/' 'fixtures/../../%s' >policy", examples.gl_pathv[i]);

        assert_int_equal(system(copy), 0);
        struct run run = run_msrgate(STRICT "policy");

        assert_string_equal(run.err, "");
        assert_int_equal(run.status, 0);
    }
}

static int enter(void **state)
{
    return glob("policy/examples/*.yaml", 0, NULL, &examples) || scratch_enter(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_hazards_are_named),
        cmocka_unit_test(reading_energy_warns_but_its_profile_does_not),
        cmocka_unit_test(a_write_warns_unless_it_is_known_to_be_harmless_on_that_model),
        cmocka_unit_test(uncore_registers_are_not_taken_for_another_models),
        cmocka_unit_test(a_site_may_copy_any_profiles_rule_but_energys),
        cmocka_unit_test(a_long_allowlist_gets_one_line_for_each_cause),
        cmocka_unit_test(strict_makes_every_warning_an_error),
        cmocka_unit_test(profiles_and_examples_pass_strict),
    };

    return cmocka_run_group_tests(tests, enter, scratch_leave);
}
