/* The linter: what needs `unsafe: true`, and what does not. */
#include "compile/lint.h"
#include "cpu/describe.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#define SKYLAKE "GenuineIntel-6-55"
#define ZEN "AuthenticAMD-25-1"

static int lint(const char *cpu_id, const char *rule)
{
    AUTO_FREE char *policy =
        xasprintf("version: 1\ngrants:\n- {group: 7, registers: [{%s}]}\n", rule);

    return resolve_text(cpu_id, RESOLVE_TO_ENFORCE, policy);
}

static void assert_needs_mark(const char *cpu_id, const char *rule, const char *cause)
{
    AUTO_FREE char *marked = xasprintf("%s, unsafe: true", rule);

    if (lint(cpu_id, rule) != BAD_INPUT)
        fail_msg("accepted: %s", rule);
    assert_contains(resolved.messages, "p:3: error: ");
    assert_contains(resolved.messages, cause);
    assert_int_equal(lint(cpu_id, marked), 0);
}

static bool dangerous(uint32_t msr, bool writable)
{
    struct plan_rule rule = {.msr = msr, .writable = writable, .keep = true, .write = writable};
    AUTO_FREE char *danger = describe_danger(resolved.machine, &rule);

    return danger;
}

/* The first and last of each range. */
static const uint32_t secret[] = {
    0xc0000082, 0xc0000083, 0x174,      0x176,      0xc0000100, 0xc0000102, 0x1cc,      0x1d4,
    0x6a0,      0x6a2,      0x6a4,      0x6a8,      0x600,      0x3f4,      0x3f5,      0x40,
    0x47,       0x60,       0x67,       0x1c8,      0x1c9,      0x1db,      0x1de,      0x680,
    0x690,      0x69f,      0x6c0,      0x6df,      0xdc0,      0xddf,      0x14ce,     0x14cf,
    0x1200,     0x121f,     0x1500,     0x151f,     0x1600,     0x161f,     0x560,      0x561,
    0x570,      0x572,      0x580,      0x587,      0x17d0,     0x17d1,     0x9b,       0x9e,
    0x1f2,      0x1f3,      0x402,      0x47e,      0xc0002002, 0x4e,       0x4f,       0xc00102f0,
    0xc00102f1, 0x11,       0x12,       0x4b564d00, 0x4b564dff, 0x40000000, 0x400002ff, 0xc0010111,
    0xc0010133, 0xc001f000, 0xc0011030, 0xc001103d, 0xc000010e, 0xc000010f, 0xc0010300, 0xc001031f,
};
static const uint32_t powerful[] = {
    0xc0000080, 0xc0000081, 0xc0000084, 0x1c4,      0x1c5,      0xd90,      0xd93,      0xda0,
    0x6e1,      0x1b,       0x6e0,      0x800,      0x8ff,      0x10,       0x3b,       0xc0000103,
    0xc0000104, 0x3f1,      0x3f2,      0x1d9,      0x391,      0x1902,     0x1903,     0x1927,
    0x1982,     0x199b,     0x79,       0xc0010020, 0x200,      0x26f,      0x277,      0x2ff,
    0x48,       0x49,       0xbc,       0x10b,      0x10f,      0x122,      0x123,      0x33,
    0x3a,       0x8c,       0x8f,       0xe2,       0x140,      0x1a0,      0x17a,      0x17b,
    0x280,      0x29f,      0x400,      0x403,      0x47f,      0x4d0,      0xc0002000, 0x150,
    0xb0,       0xb1,       0x19a,      0x19b,      0x1a2,      0x1b2,      0x773,      0xc81,
    0xc82,      0xc8d,      0xd8f,      0xc0010010, 0xc0010015, 0xc001001a, 0xc001001d, 0xc0010058,
    0xc0010050, 0xc0010056, 0xc0010064, 0xc001006b, 0xc0011000, 0xc00110ff, 0x770,      0xc00102b1,
    0xc0000303,
};
static const uint32_t ordinary[] = {0xc1,  0x186, 0x1ff,  0x270,  0x610,
                                    0x7ff, 0x900, 0x1900, 0x1905, 0xc0010200};

static void the_list_holds_on_either_vendor(void **state)
{
    (void)state;
    for (int amd = 0; amd < 2; amd++) {
        resolve_machine(amd ? ZEN : SKYLAKE);
        for (size_t i = 0; i < COUNT_OF(secret); i++) {
            if (!dangerous(secret[i], false) || !dangerous(secret[i], true))
                fail_msg("0x%x may be listed", secret[i]);
        }
        for (size_t i = 0; i < COUNT_OF(powerful); i++) {
            if (dangerous(powerful[i], false) || !dangerous(powerful[i], true))
                fail_msg("0x%x is not dangerous to write alone", powerful[i]);
        }
        for (size_t i = 0; i < COUNT_OF(ordinary); i++)
            assert_false(dangerous(ordinary[i], true));
    }
}

static void errors_say_what_would_be_exposed(void **state)
{
    (void)state;
    assert_needs_mark(
        SKYLAKE, "msr: lstar",
        "IA32_LSTAR (0xc0000082): reading would reveal kernel addresses; to allow it, "
        "mark the rule 'unsafe: true'");
    assert_needs_mark(SKYLAKE, "msr: 0x20e, write: 0xff000",
                      "writing would change how memory is cached");
    assert_needs_mark(SKYLAKE, "msr: 0x1a0, write: 0", "writing would switch or lock");
}

static void one_address_differs_by_model(void **state)
{
    (void)state;
    assert_int_equal(lint("GenuineIntel-6-3C", "msr: 0x690"), 0);
    assert_needs_mark(SKYLAKE, "msr: 0x690", "branch addresses");
    assert_needs_mark("GenuineIntel-19-1", "msr: 0x690", "branch addresses");
}

static void dangerous_bits_count_under_every_alias(void **state)
{
    (void)state;
    static const uint32_t selects[] = {0x186, 0x18f, 0x1901, 0x1925, 0xc0010000, 0xc001020a};

    for (size_t i = 0; i < COUNT_OF(selects); i++) {
        AUTO_FREE char *wide = xasprintf("msr: %u, write: 0xffd5ffff", selects[i]);
        AUTO_FREE char *narrow = xasprintf("msr: %u, write: 0xffc7ffff", selects[i]);

        assert_needs_mark(SKYLAKE, wide, "bit 20, INT: would raise interrupts");
        assert_int_equal(lint(SKYLAKE, narrow), 0);
    }
    assert_needs_mark(SKYLAKE, "msr: 0x186, write: 0x400000000", "PEBS");
    assert_needs_mark(SKYLAKE, "msr: 0x38d, write: 0x8333", "bit 15, PMI3");
    assert_needs_mark(SKYLAKE, "msr: 0x38d, write: 0x1000000000", "bit 36, ADAPTIVE1");
    assert_needs_mark(SKYLAKE, "msr: 0x610, write: 0x8000000000000000", "bit 63, LOCK");
    assert_needs_mark(SKYLAKE, "msr: 0x618, write: 0xffffffff", "bit 31, LOCK");
    assert_int_equal(lint(SKYLAKE, "msr: 0x610, write: 0x00ffffff00ffffff"), 0);
}

static void the_tools_rules_pass_and_nothing_wider(void **state)
{
    (void)state;
    assert_int_equal(lint(SKYLAKE, "msr: 0x3f1, write: 0"), 0);
    assert_needs_mark(SKYLAKE, "msr: 0x3f1, write: 1", "only 'write: 0' with 'others: zero'");
    assert_needs_mark(SKYLAKE, "msr: 0x3f1, write: 0, others: keep", "PEBS");
    assert_int_equal(lint(ZEN, "msr: 0xc0010015, write: 0x40000000, others: keep"), 0);
    assert_needs_mark(ZEN, "msr: 0xc0010015, write: 0x40000000",
                      "only 'write: 0x40000000' with 'others: keep'");
    assert_needs_mark(ZEN, "msr: 0xc0010015, write: 0x42000000, others: keep", "SMM lock");
    assert_needs_mark(ZEN, "msr: 0xc0010015, write: 0", "SMM lock");
}

static int lint_with_allowlist(const char *keys)
{
    AUTO_FREE char *text =
        xasprintf("version: 1\ngrants:\n- {group: 7, allowlist: list, %s}\n", keys);
    AUTO(policy_free) struct policy policy = {0};

    scratch_write("list", "0x10 0\n0xc0000082 0\n0x186 0xffffffff\n0xc0010200 0xff\n");
    scratch_write("policy", text);
    assert_int_equal(policy_read("policy", TRUST_ANY_FILE, &policy), 0);
    resolve_machine(SKYLAKE);
    capture_start();
    AUTO(accounts_free) struct accounts accounts = accounts_look_up(&policy);
    int status =
        resolve_policy(&policy, &accounts, resolved.machine, RESOLVE_TO_ENFORCE, &resolved.plan);

    resolved.messages = capture_end();
    return status;
}

static void all_faults_are_reported_and_a_grants_mark_covers_only_its_allowlist(void **state)
{
    (void)state;
    assert_int_equal(lint_with_allowlist("registers: [{msr: 0x600}]"), BAD_INPUT);
    assert_contains(resolved.messages, "policy:3: error: IA32_DS_AREA");
    assert_contains(resolved.messages, "list:2: error: IA32_LSTAR");
    assert_contains(resolved.messages, "list:3: error: IA32_PERFEVTSEL0");
    assert_contains(resolved.messages, "mark the grant");
    assert_int_equal(lint_with_allowlist("unsafe: true, registers: [{msr: 0x600}]"), BAD_INPUT);
    assert_null(strstr(resolved.messages, "list:"));
    assert_int_equal(lint_with_allowlist("unsafe: true"), 0);
    assert_int_equal(rule_on(0, 0x186)->role, ROLE_SELECT);
    assert_int_equal(access_on(0, 0xc0010200), 0xff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_list_holds_on_either_vendor),
        cmocka_unit_test(errors_say_what_would_be_exposed),
        cmocka_unit_test(one_address_differs_by_model),
        cmocka_unit_test(dangerous_bits_count_under_every_alias),
        cmocka_unit_test(the_tools_rules_pass_and_nothing_wider),
        cmocka_unit_test(all_faults_are_reported_and_a_grants_mark_covers_only_its_allowlist),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
