/* What each profile gives on each model. The expected values are written from Intel's white paper
 * 334467-001 and Linux's drivers, as numbers, and owe nothing to policy/. */
#include "compile/lint.h"
#include "cpu/describe.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define ALL_PROFILES                                                                    \
    "profiles: [monitor, monitor-kernel, monitor-anythread, monitor-kernel-anythread, " \
    "energy, power, likwid, pcm, turbostat, uncore, uncore-threads, rdt]"

enum offcore {
    NONE,
    A0,
    A,
    B,
    C,
    D,
    E,
    F,
    G,
    H,
    J,
    K,
    L,
    N
};

static const uint64_t offcore_masks[][2] = {
    [NONE] = {UNLISTED, UNLISTED},
    [A0] = {0xffff, UNLISTED},
    [A] = {0xffff, 0xffff},
    [B] = {0x3f807f8fff, 0x3f807f8fff},
    [C] = {0x3fffff8fff, 0x3fffff8fff},
    [D] = {0x3fffffbfff, 0x3fffffbfff},
    [E] = {0x3fffffffff, 0x3fffffffff},
    [F] = {0xfffffffffff, 0xfffffffffff},
    [G] = {0x768005ffff, 0x368005ffff},
    [H] = {0x760005ffbf, 0x360005ffbf},
    [J] = {0x800ff0ffffff9fff, 0xff0ffffff9fff},
    [K] = {0x8003f03fffffffff, 0x3f03fffffffff},
    [L] = {0x800ff3ffffffffff, 0xff3ffffffffff},
    [N] = {0x799ffbb6e7, 0x399ffbffe7},
};

#define TWO 0x700000003
#define FOUR 0x70000000f
#define SIX 0x70000003f
#define EIGHT 0x7000000ff
#define ICE_LAKE 0x1000f000000ff
#define LION_COVE 0x1000f000003ff
#define SKYMONT 0x77000000ff

/* Each letter of a column stands for the register at the same position here. */
static const struct column {
    const char *letters;
    uint32_t msrs[8];
} core_states = {"1367KM", {0x660, 0x3fc, 0x3fd, 0x3fe, 0x3ff, 0x664}},
  package_states = {"236789X", {0x60d, 0x3f8, 0x3f9, 0x3fa, 0x630, 0x631, 0x632}},
  energy = {"PCGDS", {0x611, 0x639, 0x641, 0x619, 0x64d}}, others = {"sp", {0x34, 0x64e}};

static const struct row {
    const char *models, *core_type;
    const char *core_states, *package_states, *energy, *others;
    enum offcore offcore;
    uint64_t global;
} rows[] = {
    {"1A 1E 1F 2E", "", "36", "367", "", "s", A0, FOUR},
    {"25 2C 2F", "", "36", "367", "", "s", A, FOUR},
    {"2A 3A", "", "367", "2367", "PCG", "s", B, FOUR},
    {"2D 3E 3F 4F 56", "", "367", "2367", "PCD", "s", C, FOUR},
    {"3C 46 47", "", "367", "2367", "PCGD", "s", C, FOUR},
    {"45 3D", "", "367", "236789X", "PCGD", "s", C, FOUR},
    {"4E 5E 8E 9E A5 A6", "", "367", "236789X", "PCGDS", "sp", C, FOUR},
    {"55", "", "367", "2367", "PCD", "sp", C, FOUR},
    {"66", "", "1367", "236789X", "PCGDS", "sp", NONE, FOUR},
    {"7D 7E 8C 8D A7 9D", "", "167", "236789X", "PCGDS", "sp", D, ICE_LAKE},
    {"6A 6C", "", "16", "26", "PCDS", "sp", D, ICE_LAKE},
    {"8F CF", "", "16", "26", "PCDS", "sp", E, ICE_LAKE},
    {"AD AE", "", "16", "26", "PDS", "sp", E, ICE_LAKE},
    {"97 9A B7 BA BF AA AC B5", ":p-core", "167", "236789X", "PCGDS", "sp", E, ICE_LAKE},
    {"97 9A B7 BA BF", ":e-core", "167", "236789X", "PCGDS", "sp", K, SIX},
    {"BE", "", "167", "236789X", "PCGDS", "sp", K, SIX},
    {"AA AC B5", ":e-core", "167", "236789X", "PCGDS", "sp", L, EIGHT},
    {"D7", "", "167", "236789X", "PCGDS", "sp", E, ICE_LAKE},
    {"8A", ":p-core", "167", "236789X", "PCGDS", "sp", NONE, FOUR},
    {"8A", ":e-core", "167", "236789X", "PCGDS", "s", NONE, FOUR},
    {"C5 C6", ":p-core", "167", "236789X", "PCGDS", "sp", F, LION_COVE},
    {"C5 C6", ":e-core", "167", "236789X", "PCGDS", "sp", L, SKYMONT},
    {"BD CC D5 E5", ":p-core", "167", "26X", "PCGDS", "sp", F, LION_COVE},
    {"BD CC D5 E5", ":e-core", "167", "26X", "PCGDS", "sp", L, SKYMONT},
    /* On the Atoms up to Airmont, the address of package C7 holds C6. */
    {"1C 26 27 35 36", "", "", "367", "", "", NONE, TWO},
    {"37", "", "16M", "7", "PC", "s", G, TWO},
    {"4C", "", "136", "367", "PC", "s", G, TWO},
    {"4D", "", "16", "37", "PC", "s", G, TWO},
    {"75", "", "16", "7", "", "s", G, TWO},
    {"4A 5A", "", "1", "", "P", "s", G, TWO},
    {"5D", "", "1", "", "", "s", G, TWO},
    {"5C 7A", "", "1367", "236789X", "PCGD", "s", H, FOUR},
    {"5F", "", "136", "236X", "PCGD", "s", H, FOUR},
    {"86", "", "136", "236X", "P", "s", J, FOUR},
    {"96 9C", "", "1367", "236789X", "PCGD", "s", J, FOUR},
    {"AF", "", "16M", "26", "PDS", "sp", L, EIGHT},
    {"DD", "", "16M", "26", "PDS", "sp", L, SKYMONT},
    {"B6", "", "16M", "", "PDS", "sp", L, EIGHT},
    {"57 85", "", "K", "236", "PD", "s", N, TWO},
};

static size_t listed; /* how many of the expectations so far were for a rule */

static void expect(uint32_t msr, uint64_t access)
{
    if (access_on(0, msr) != access)
        fail_msg("%s: 0x%x has 0x%lx, not 0x%lx", machine_id(resolved.machine), msr,
                 access_on(0, msr), access);
    listed += access != UNLISTED;
}

static void start(const char *cpu_id, const char *keys)
{
    resolve_grant(cpu_id, RESOLVE_TO_INSPECT, keys);
    listed = 0;
}

static void expect_nothing_else(void)
{
    assert_int_equal(resolved.plan.rule_count, listed);
}

static void expect_column(const struct column *column, const char *present)
{
    for (size_t i = 0; column->letters[i]; i++)
        expect(column->msrs[i], strchr(present, column->letters[i]) ? READ_ONLY : UNLISTED);
}

static void expect_counters(uint64_t global, bool aliases, bool ring_0)
{
    uint64_t select = ring_0 ? 0xffc7ffff : 0xffc5ffff, fixed_control = 0;
    uint64_t count = global == TWO ? 0xffffffffff : 0xffffffffffff;

    for (uint32_t i = 0; i < 10; i++) {
        bool present = global >> i & 1, legacy = present && i < 8;

        expect(0x186 + i, legacy ? select : UNLISTED);
        expect(0xc1 + i, legacy ? UINT64_MAX : UNLISTED);
        expect(0x4c1 + i, legacy ? count : UNLISTED);
        expect(0x1900 + 4 * i, present && aliases ? count : UNLISTED);
        expect(0x1901 + 4 * i, present && aliases ? select : UNLISTED);
    }
    for (uint32_t i = 0; i < 7; i++) {
        bool present = global >> (32 + i) & 1;

        expect(0x309 + i, present && i < 4 ? count : UNLISTED);
        expect(0x1980 + 4 * i, present && aliases ? count : UNLISTED);
        fixed_control |= present ? (ring_0 ? 3U : 2U) << (4 * i) : 0;
    }
    expect(0x38d, fixed_control);
    expect(0x38f, global);
    expect(0x345, READ_ONLY);
    expect(0xe7, READ_ONLY);
    expect(0xe8, READ_ONLY);
}

static void expect_row(const struct row *row, const char *cpu_id)
{
    /* Arrow Lake-H has these cores, but reports version 5. */
    bool aliases = (row->global == LION_COVE || row->global == SKYMONT) && !strstr(cpu_id, "-C5");

    for (int ring_0 = 0; ring_0 < 2; ring_0++) {
        start(cpu_id, ring_0 ? "profiles: [monitor-kernel]" : "profiles: [monitor]");
        assert_string_equal(resolved.messages, "");
        expect_counters(row->global, aliases, ring_0);
        expect(0x1a6, offcore_masks[row->offcore][0]);
        expect(0x1a7, offcore_masks[row->offcore][1]);
        expect(0x606, *row->energy ? READ_ONLY : UNLISTED);
        expect_column(&core_states, row->core_states);
        expect_column(&package_states, row->package_states);
        expect_column(&others, row->others);
        expect_nothing_else();
    }
    start(cpu_id, "profiles: [energy]");
    expect(0x606, *row->energy ? READ_ONLY : UNLISTED);
    expect(0x614, *row->energy ? READ_ONLY : UNLISTED);
    expect_column(&energy, row->energy);
    expect_nothing_else();
    assert_int_equal(!*row->energy,
                     !!strstr(resolved.messages, "p:3: warning: profile energy has"));
}

static void intel_models_get_exactly_their_registers(void **state)
{
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        for (size_t at = 0; at < strlen(row->models); at += 3) {
            AUTO_FREE char *id =
                xasprintf("GenuineIntel-6-%.2s%s", row->models + at, row->core_type);

            expect_row(row, id);
        }
    }
}

static void expect_zen(const char *cpu_id, bool global_control)
{
    static const uint32_t reads[] = {0xe7, 0xe8, 0xc00000e7, 0xc00000e8, 0xc00000e9, 0xc0010299};

    for (int ring_0 = 0; ring_0 < 2; ring_0++) {
        start(cpu_id, ring_0 ? "profiles: [monitor-kernel]" : "profiles: [monitor]");
        assert_string_equal(resolved.messages, "");
        for (uint32_t i = 0; i < 6; i++) {
            expect(0xc0010200 + 2 * i, ring_0 ? 0x30fffc7ffff : 0x30fffc5ffff);
            expect(0xc0010201 + 2 * i, 0xffffffffffff);
        }
        for (size_t i = 0; i < COUNT_OF(reads); i++)
            expect(reads[i], READ_ONLY);
        expect(0xc0000300, global_control ? READ_ONLY : UNLISTED);
        expect(0xc0000301, global_control ? 0x3f : UNLISTED);
        expect(0xc0000302, global_control ? 0x3f : UNLISTED);
        expect_nothing_else();
    }
    start(cpu_id, "profiles: [energy]");
    for (uint32_t msr = 0xc0010299; msr <= 0xc001029b; msr++)
        expect(msr, READ_ONLY);
    expect_nothing_else();
}

static void zen_models_get_exactly_their_registers(void **state)
{
    (void)state;
    static const char *const before_zen_4[] = {"23-0",  "23-2F", "23-31", "23-5F", "23-71",
                                               "23-90", "23-AF", "25-1",  "25-F",  "25-21",
                                               "25-5F", "23-84", "23-60"};
    static const char *const from_zen_4[] = {"25-10", "25-1F", "25-61", "25-AF", "26-2",
                                             "26-44", "26-7F", "26-D7", "26-50"};

    for (size_t i = 0; i < COUNT_OF(before_zen_4) + COUNT_OF(from_zen_4); i++) {
        bool later = i >= COUNT_OF(before_zen_4);
        AUTO_FREE char *id = xasprintf(
            "AuthenticAMD-%s", later ? from_zen_4[i - COUNT_OF(before_zen_4)] : before_zen_4[i]);

        expect_zen(id, later);
    }
    expect_zen("HygonGenuine-24-0", false);
    expect_zen("HygonGenuine-24-10", false);
}

static void cppc_and_prefetch_control_are_where_cpuid_dumps_show_them(void **state)
{
    (void)state;
    static const struct {
        const char *id;
        bool cppc, prefetch;
    } cases[] = {
        {"AuthenticAMD-23-31", false, false}, {"AuthenticAMD-23-60", true, false},
        {"AuthenticAMD-25-1", false, true},   {"AuthenticAMD-25-21", false, false},
        {"AuthenticAMD-25-50", true, false},  {"AuthenticAMD-25-11", true, true},
        {"HygonGenuine-24-1", false, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(cases[i].id, "profiles: [power]");
        expect(0xc00102b3, cases[i].cppc ? 0xffffffff : UNLISTED);
        expect(0xc0000108, cases[i].prefetch ? 0x2f : UNLISTED);
    }
}

static void intels_new_families_have_off_module_registers_in_place_of_offcore(void **state)
{
    (void)state;
    static const struct {
        const char *id, *core_states, *package_states, *energy;
        uint64_t global, filter;
    } cases[] = {
        {"GenuineIntel-19-1", "16M", "26", "", ICE_LAKE, 0x40ffffff0000ffff},
        {"GenuineIntel-18-1:p-core", "167M", "26X", "PCGDS", ICE_LAKE, 0x40ffffff0000ffff},
        {"GenuineIntel-18-3:e-core", "167M", "26X", "PCGDS", SKYMONT, 0xc0ffffffffffffff},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(cases[i].id, "profiles: [monitor, energy]");
        expect_counters(cases[i].global, true, false);
        for (uint32_t msr = 0x3e0; msr <= 0x3e3; msr++)
            expect(msr, cases[i].filter);
        expect(0x606, *cases[i].energy ? READ_ONLY : UNLISTED);
        expect(0x614, *cases[i].energy ? READ_ONLY : UNLISTED);
        expect_column(&core_states, cases[i].core_states);
        expect_column(&package_states, cases[i].package_states);
        expect_column(&energy, cases[i].energy);
        expect_column(&others, "sp");
        expect_nothing_else();
    }
}

static void an_unknown_model_gets_architectural_registers_and_a_notice(void **state)
{
    (void)state;
    start("GenuineIntel-20-1", "profiles: [monitor, energy]");
    assert_contains(resolved.messages, "GenuineIntel-20-1 is an unknown CPU model");
    expect_counters(FOUR, false, false);
    expect_nothing_else();
}

static void anythread_is_opt_in_and_only_where_it_exists(void **state)
{
    (void)state;
    start("GenuineIntel-6-55", "profiles: [monitor-anythread]");
    expect(0x186, 0xffe5ffff);
    expect(0x38d, 0x666);
    start("GenuineIntel-6-55", "profiles: [monitor-kernel-anythread]");
    expect(0x186, 0xffe7ffff);
    expect(0x38d, 0x777);
    start("GenuineIntel-6-6A", "profiles: [monitor-kernel-anythread]");
    expect(0x186, 0xffc7ffff);
    expect(0x38d, 0x3333);
}

static void masks_of_two_profiles_are_not_combined(void **state)
{
    (void)state;
    start("GenuineIntel-6-55", "profiles: [monitor-kernel, monitor-anythread]");
    assert_int_equal(verdict_on_write(0, 0x186, 0x430000), REASON_ALLOWED);
    assert_int_equal(verdict_on_write(0, 0x186, 0x610000), REASON_ALLOWED);
    assert_int_equal(verdict_on_write(0, 0x186, 0x630000), REASON_BITS);
    start("GenuineIntel-6-55", "profiles: [monitor, monitor-kernel, likwid, turbostat]");
    assert_int_equal(resolved.plan.binding_count, 1);
    expect(0x186, 0xffc7ffff);
}

static void tools_get_their_narrow_writes(void **state)
{
    (void)state;
    start("GenuineIntel-6-55", "profiles: [likwid]");
    expect(0x186, 0xffc5ffff);
    expect(0x390, 0xc00000070000000f);
    expect(0x3f1, 0);
    expect(0x3f6, 0xffff);
    expect(0x3f7, 0x7fff17);
    assert_false(rule_on(0, 0x3f1)->keep);
    start("AuthenticAMD-25-1", "profiles: [likwid]");
    expect(0xc0010015, 1U << 30);
    expect(0xc00000e7, 0);
    expect(0xe7, READ_ONLY);
    assert_true(rule_on(0, 0xc0010015)->keep);
    start("GenuineIntel-6-8F", "profiles: [pcm]");
    expect(0x38d, 0x3333);
    expect(0x329, 0);
    expect(0x8b, 0);
    expect(0x3f7, 0x7fff1f);
    expect(0x3f1, READ_ONLY);
}

static void turbostat_only_reads_and_never_a_branch_address(void **state)
{
    (void)state;
    start("GenuineIntel-6-3C", "profiles: [turbostat]");
    expect(0x690, READ_ONLY);
    for (size_t i = 0; i < resolved.plan.rule_count; i++)
        assert_false(resolved.plan.rules[i].writable);
    start("GenuineIntel-6-55", "profiles: [turbostat]");
    expect(0x690, UNLISTED);
    expect(0x198, READ_ONLY);
    start("AuthenticAMD-25-1", "profiles: [turbostat]");
    expect(0x198, UNLISTED);
}

/* The interrupt, PEBS and lock bits, by address. */
static uint64_t forbidden_bits(uint32_t msr)
{
    bool version_6 = msr >= 0x1900 && msr <= 0x19ff;

    if ((msr >= 0x186 && msr <= 0x197) || (version_6 && msr % 4 == 1))
        return 1ULL << 20 | 1ULL << 34 | 1ULL << 35 | 1ULL << 37;
    if ((msr >= 0xc0010200 && msr <= 0xc001020f && msr % 2 == 0) || msr >> 2 == 0xc0010000 >> 2)
        return 1ULL << 20;
    if (version_6 && msr % 4 > 1)
        return UINT64_MAX;
    switch (msr) {
    case 0x38d:
        return 0xffffffff88888888;
    case 0x610:
    case 0x65c:
        return 1ULL << 63;
    case 0x601:
    case 0x618:
    case 0x638:
    case 0x640:
    case 0x64b:
    case 0x64c:
        return 1ULL << 31;
    case 0xc0010015:
        return ~(1ULL << 30);
    case 0x19b:
    case 0x1b2:
    case 0x1d9:
    case 0x391:
    case 0x3f1:
    case 0x600:
    case 0x770:
    case 0x773:
    case 0xc0000303:
    case 0xc00102b1:
        return UINT64_MAX;
    default:
        return 0;
    }
}

static void assert_harmless(const char *cpu_id)
{
    start(cpu_id, ALL_PROFILES);
    assert_true(resolved.plan.rule_count > 10);
    for (size_t i = 0; i < resolved.plan.rule_count; i++) {
        const struct plan_rule *rule = &resolved.plan.rules[i];
        AUTO_FREE char *danger = describe_danger(resolved.machine, rule);

        /* test_uncore.c has the boxes' bits. */
        if (danger || (rule->write & forbidden_bits(rule->msr) && !role_is_of_box(rule->role)))
            fail_msg("%s: 0x%x admits 0x%lx %s", cpu_id, rule->msr, rule->write,
                     danger ? danger : "");
    }
    start(cpu_id, "profiles: [monitor-kernel-anythread, power, likwid, pcm, turbostat]");
    expect_column(&energy, "");
    expect(0xc001029a, UNLISTED);
    expect(0xc001029b, UNLISTED);
}

static void no_profile_admits_an_interrupt_pebs_or_lock_bit_or_unasked_energy(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_get();
    size_t public_profiles = 0;

    for (size_t i = 0; i < catalog->profile_count; i++)
        public_profiles += !catalog->profiles[i].internal;
    assert_int_equal(public_profiles, 12); /* all are in ALL_PROFILES */
    for (size_t i = 0; i < catalog->model_count; i++) {
        const struct model *model = &catalog->models[i];

        for (unsigned number = 0; number < COUNT_OF(model->numbers); number++) {
            for (int type = 0; model->numbers[number] && type < (model->efficiency_core ? 3 : 1);
                 type++) {
                AUTO_FREE char *id = xasprintf("%s-%u-%x%s", model->vendor, model->family, number,
                                               (const char *[]){"", ":p-core", ":e-core"}[type]);

                assert_harmless(id);
            }
        }
    }
    assert_harmless("GenuineIntel-20-1");
    assert_harmless("AuthenticAMD-27-0");
}

static void a_cpu_that_claims_everything_gets_nothing_harmful(void **state)
{
    (void)state;
    static const uint32_t leaves[][2] = {{6, 0}, {7, 0}, {7, 1}, {0xa, 0}, {0x23, 0}, {0x23, 1}};

    fake_reset("0", "0");
    fake_model("GenuineIntel", 6, 0x8f);
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        fake_cpuid(EVERY_CPU, leaves[i][0], leaves[i][1], ~0U, ~0U, ~0U, ~0U);
    assert_harmless(NULL);
    start(NULL, "profiles: [monitor]");
    expect(0x38f, 0x1007f000003ff);
    expect(0x186, 0xff11ffc5ffff);
    expect(0x188, 0xff13ffc5ffff);
    expect(0x1901 + 4 * 9, 0xff11ffc5ffff);
    expect(0x1901 + 4 * 10, UNLISTED);
    expect(0x1980 + 4 * 7, UNLISTED);
    expect(0x199, UNLISTED);
    expect(0x1a0, UNLISTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intel_models_get_exactly_their_registers),
        cmocka_unit_test(zen_models_get_exactly_their_registers),
        cmocka_unit_test(cppc_and_prefetch_control_are_where_cpuid_dumps_show_them),
        cmocka_unit_test(intels_new_families_have_off_module_registers_in_place_of_offcore),
        cmocka_unit_test(an_unknown_model_gets_architectural_registers_and_a_notice),
        cmocka_unit_test(anythread_is_opt_in_and_only_where_it_exists),
        cmocka_unit_test(masks_of_two_profiles_are_not_combined),
        cmocka_unit_test(tools_get_their_narrow_writes),
        cmocka_unit_test(turbostat_only_reads_and_never_a_branch_address),
        cmocka_unit_test(no_profile_admits_an_interrupt_pebs_or_lock_bit_or_unasked_energy),
        cmocka_unit_test(a_cpu_that_claims_everything_gets_nothing_harmful),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
