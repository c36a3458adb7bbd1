/* Names, accounts, roles and jobs, and how refusals are put in words. */
#include "cpu/describe.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#define SKYLAKE "GenuineIntel-6-55"

static void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static void names_are_read_in_any_case_and_with_either_prefix(void **state)
{
    (void)state;
    static const char *const names[] = {"IA32_PERFEVTSEL1", "perfevtsel1", "msr_ia32_PerfEvtSel1",
                                        "0x187", "391"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint32_t msr = 0;

        assert_int_equal(register_parse(names[i], &msr), 0);
        assert_int_equal(msr, 0x187);
    }
    uint32_t msr = 0;

    capture_start();
    assert_int_equal(register_parse("0x100000000", &msr), BAD_INPUT);
    assert_int_equal(register_parse("aprf", &msr), BAD_INPUT);
    const char *messages = capture_end();

    assert_contains(messages, "no register number");
    assert_contains(messages, "did you mean 'APERF'");
}

static void an_address_has_the_name_of_this_model(void **state)
{
    (void)state;
    resolve_machine(SKYLAKE);
    assert_text(describe_register(resolved.machine, 0x3fa), "MSR_PKG_C7_RESIDENCY (0x3fa)");
    assert_text(describe_register(resolved.machine, 0x999), "0x999");
    assert_null(register_name(resolved.machine, 0x999));
    resolve_machine("GenuineIntel-6-37");
    assert_text(register_name(resolved.machine, 0x3fa), "MSR_ATOM_PKG_C6_RESIDENCY");
}

static void a_name_that_this_cpu_lacks_grants_nothing(void **state)
{
    (void)state;
    resolve_grant(SKYLAKE, RESOLVE_TO_ENFORCE,
                  "registers: [{msr: MSR_CORE_PERF_LIMIT_REASONS, unsafe: true}, {msr: aperf}]");
    assert_contains(resolved.messages, "p:3: warning: this CPU (" SKYLAKE ") has no MSR_CORE_PERF");
    assert_int_equal(access_on(0, 0x690), UNLISTED);
    assert_int_equal(access_on(0, 0xe8), READ_ONLY);
}

static void every_unknown_name_is_reported_with_its_line(void **state)
{
    (void)state;
    assert_int_equal(resolve_text(SKYLAKE, RESOLVE_TO_ENFORCE,
                                  "version: 1\n"
                                  "grants:\n"
                                  "- group: no-such-group\n"
                                  "  profiles: [monitr, activity]\n"
                                  "  registers: [{msr: MSR_PKG_POWER_LIMT}]\n"
                                  "monitors:\n"
                                  "- {name: m, match: {msr: LSTR, user: no-such-user}}\n"
                                  "exempt: [no-such-service]\n"),
                     BAD_INPUT);
    assert_contains(resolved.messages, "p:3: error: unknown group 'no-such-group'");
    assert_contains(resolved.messages,
                    "p:4: error: unknown profile 'monitr'; did you mean 'monitor'");
    assert_contains(resolved.messages, "p:4: error: unknown profile 'activity'");
    assert_contains(resolved.messages, "p:5: error: unknown register 'MSR_PKG_POWER_LIMT'; did you "
                                       "mean 'MSR_PKG_POWER_LIMIT'");
    assert_contains(resolved.messages, "p:7: error: unknown register 'LSTR'");
    assert_contains(resolved.messages, "p:7: error: unknown user 'no-such-user'");
    assert_contains(resolved.messages, "p:8: error: unknown user 'no-such-service'");
}

static void an_account_may_be_missing_only_when_inspecting_for_another_machine(void **state)
{
    (void)state;
    const char *policy = "version: 1\ngrants: [{group: no-such-group, profiles: [energy]}]";

    fake_model("GenuineIntel", 6, 0x55);
    assert_int_equal(resolve_text(SKYLAKE, RESOLVE_TO_INSPECT, policy), 0);
    assert_contains(resolved.messages, "p:2: warning: no group 'no-such-group' here");
    assert_int_equal(resolved.plan.grants[0].id, UNKNOWN_ACCOUNT);
    assert_int_equal(resolve_text(NULL, RESOLVE_TO_INSPECT, policy), BAD_INPUT);
    assert_int_equal(resolve_text(SKYLAKE, RESOLVE_TO_ENFORCE, policy), BAD_INPUT);
}

static void monitors_and_exemptions_are_resolved(void **state)
{
    (void)state;
    assert_int_equal(
        resolve_text(SKYLAKE, RESOLVE_TO_ENFORCE,
                     "version: 1\nexempt: [1234]\n"
                     "monitors: [{name: m, match: {msr: LSTAR, user: root, op: write}}]"),
        0);
    const struct monitor_unit *unit = &resolved.plan.monitors[0].unit;

    assert_int_equal(unit->access.value, 1ULL << EVENT_OP_SHIFT | 0xc0000082);
    assert_int_equal(unit->access.mask, 1ULL << EVENT_OP_SHIFT | 0xffffffff);
    assert_int_equal(unit->user.value, 0);
    assert_int_equal(unit->user.mask, 0xffffffff);
    assert_int_equal(resolved.plan.exempt_count, 1);
    assert_int_equal(resolved.plan.exempt[0], 1234);
    assert_string_equal(resolved.plan.cpu_id, SKYLAKE);
    assert_string_equal(resolved.plan.source, "p");
}

static void a_raw_number_gets_its_role_under_every_alias(void **state)
{
    (void)state;
    static const struct {
        uint32_t msr;
        enum role role;
        unsigned counter;
    } cases[] = {
        {0x187, ROLE_SELECT, 1},        {0x18f, ROLE_SELECT, 9},      {0x1905, ROLE_SELECT, 1},
        {0xc0010001, ROLE_SELECT, 1},   {0xc0010202, ROLE_SELECT, 1}, {0xc3, ROLE_COUNT, 2},
        {0x4c3, ROLE_COUNT, 2},         {0x1908, ROLE_COUNT, 2},      {0xc0010006, ROLE_COUNT, 2},
        {0xc0010205, ROLE_COUNT, 2},    {0x30a, ROLE_COUNT, 33},      {0x1984, ROLE_COUNT, 33},
        {0x329, ROLE_COUNT, 35},        {0x38d, ROLE_FIXED, 0},       {0x38f, ROLE_GLOBAL, 0},
        {0xc0000301, ROLE_GLOBAL, 0},   {0x1a6, ROLE_FILTER, 0},      {0x1a7, ROLE_FILTER, 1},
        {0x3f7, ROLE_FILTER, 2},        {0x3f6, ROLE_FILTER, 3},      {0x390, ROLE_OVERFLOW, 0},
        {0xc0000302, ROLE_OVERFLOW, 0}, {0x610, ROLE_NONE, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *keys = xasprintf("registers: [{msr: %u, write: 1}]", cases[i].msr);

        resolve_grant(SKYLAKE, RESOLVE_TO_ENFORCE, keys);
        assert_int_equal(resolved.plan.rules[0].role, cases[i].role);
        assert_int_equal(resolved.plan.rules[0].counter, cases[i].counter);
        assert_int_equal(resolved.plan.rules[0].sharing,
                         cases[i].msr == 0x610 ? SHARED_BY_PACKAGE : SHARED_BY_NONE);
    }
}

static int grant_job(const char *job, const char *profiles, const char *cpus)
{
    struct plan_grant grant = {.kind = SUBJECT_USER, .id = 1000};

    snprintf(grant.job, sizeof(grant.job), "%s", job);
    assert_int_equal(cpuset_parse(cpus, &grant.cpus), 0);
    resolve_machine(SKYLAKE);
    capture_start();
    int status =
        resolve_profiles(&(struct plan){0}, &grant, profiles, resolved.machine, &resolved.plan);

    resolved.messages = capture_end();
    return status;
}

static void a_job_writes_a_packages_registers_only_if_it_holds_the_package(void **state)
{
    (void)state;
    fake_reset("0-7", "0-11");
    fake_msr(EVERY_CPU, 0x614, 2400ULL << 32 | 560 << 16);
    assert_int_equal(grant_job("j", "monitor,POWER", "0-6,8-11"), 0);
    assert_int_equal(access_on(3, 0x610), 0x00ffffff00ffffff);
    assert_int_equal(access_on(4, 0x610), READ_ONLY);
    assert_int_equal(access_on(8, 0x610), READ_ONLY);
    assert_int_equal(access_on(4, 0x186), 0xffc5ffff);
    assert_int_equal(access_on(7, 0x186), UNLISTED);
    assert_string_equal(grant_of(&resolved.plan, &resolved.plan.bindings[1])->job, "j");
    assert_int_equal(grant_job("", "power", "4"), 0);
    assert_int_equal(access_on(4, 0x610), 0x00ffffff00ffffff);
}

static void a_bad_list_of_profiles_grants_nothing(void **state)
{
    (void)state;
    static const char *const lists[] = {"monitor,enrgy", "monitor,", "", "counting"};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_int_equal(grant_job("j", lists[i], "0"), BAD_INPUT);
        assert_contains(resolved.messages, "unknown profile");
        assert_int_equal(resolved.plan.binding_count, 0);
    }
}

static void bits_are_named(void **state)
{
    (void)state;
    resolve_machine(SKYLAKE);
    const struct machine *machine = resolved.machine;

    assert_text(describe_bits(machine, 0x186, 1 << 20), "bit 20, INT: would raise interrupts");
    assert_text(describe_bits(machine, 0x186, 3ULL << 62 | 1 << 17),
                "bit 17, OS: would count in ring 0; bits 62-63");
    assert_text(describe_bits(machine, 0x38d, 0x80), "bit 7, PMI1: would raise interrupts");
    assert_text(describe_bits(machine, 0x38f, 0x10), "bit 4, PMC4: not on this CPU");
    assert_text(describe_bits(machine, 0x1a6, 1 << 13), "bit 13");
    assert_text(describe_bits(machine, 0x999, 0xd), "bits 0,2-3");
}

static void every_reason_has_its_own_word_and_phrase(void **state)
{
    (void)state;
    struct verdict bound = {.reason = REASON_BOUND, .bits = 0x7fff, .min = 400, .max = 1200};
    struct verdict busy = {.reason = REASON_BUSY, .bits = 2ULL << 32 | 1};

    resolve_machine(SKYLAKE);
    assert_text(describe_verdict(resolved.machine, 0x610, &bound),
                "bits 0-14, PL1_POWER: outside the bounds 400 to 1200");
    assert_text(describe_verdict(resolved.machine, 0x38f, &busy),
                "user root is using counter 0 and fixed counter 1");
    for (unsigned reason = 0; reason <= REASON_LOCKED_OUT + 1; reason++) {
        AUTO_FREE char *phrase = describe_verdict(resolved.machine, 0x186,
                                                  &(struct verdict){.reason = reason, .bits = 1});

        assert_true(strlen(phrase) > 10);
        for (unsigned other = 0; other < reason; other++)
            assert_string_not_equal(reason_word(reason), reason_word(other));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_read_in_any_case_and_with_either_prefix),
        cmocka_unit_test(an_address_has_the_name_of_this_model),
        cmocka_unit_test(a_name_that_this_cpu_lacks_grants_nothing),
        cmocka_unit_test(every_unknown_name_is_reported_with_its_line),
        cmocka_unit_test(an_account_may_be_missing_only_when_inspecting_for_another_machine),
        cmocka_unit_test(monitors_and_exemptions_are_resolved),
        cmocka_unit_test(a_raw_number_gets_its_role_under_every_alias),
        cmocka_unit_test(a_job_writes_a_packages_registers_only_if_it_holds_the_package),
        cmocka_unit_test(a_bad_list_of_profiles_grants_nothing),
        cmocka_unit_test(bits_are_named),
        cmocka_unit_test(every_reason_has_its_own_word_and_phrase),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
