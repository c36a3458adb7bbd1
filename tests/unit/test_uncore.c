/* The profiles `uncore`, `uncore-threads` and `rdt` on every model that has them. */
#include "bpf/uncore_claims.h"
#include "cpu/describe.h"
#include "tests/fixtures/box_masks.h"
#include "tests/unit/fake_computer.h"
#include "util/memory.h"

#include <string.h>

static void grant(const char *cpu, const char *profiles)
{
    char keys[64];

    snprintf(keys, sizeof(keys), "profiles: [%s]", profiles);
    fake_reset("0-3", "0-3");
    fake_cpuid(EVERY_CPU, 0x80000022, 0, 0, 16 << 10 | 12 << 16, 0, 0); /* AMD's numbers of boxes */
    resolve_grant(cpu, RESOLVE_TO_INSPECT, keys);
}

static void for_each_cpu_of(const char *list, void (*check)(const char *cpu, const void *row),
                            const void *row)
{
    for (char cpu[CPU_ID_SIZE]; sscanf(list, "%63s", cpu) == 1; list += strlen(cpu) + 1)
        check(cpu, row);
}

static void assert_only(uint32_t msr, uint64_t allowed)
{
    assert_int_equal(verdict_on_write(0, msr, allowed), REASON_ALLOWED);
    assert_int_equal(verdict_on_write(0, msr, 0), REASON_ALLOWED);
    assert_int_equal(access_on(0, msr), allowed);
}

static void check_mask(const char *cpu, const void *row)
{
    const struct box_mask *mask = row;

    grant(cpu, "uncore, rdt");
    assert_only(mask->msr, mask->allowed);
    if (mask->required)
        assert_int_not_equal(
            verdict_on_write(0, mask->msr, mask->allowed & ~(mask->required & -mask->required)),
            REASON_ALLOWED);
    if (!mask->threads && !mask->required)
        return;
    grant(cpu, "uncore-threads");
    assert_only(mask->msr, mask->allowed | mask->threads);
    assert_int_equal(verdict_on_write(0, mask->msr, mask->allowed & ~mask->required),
                     REASON_ALLOWED);
}

static void test_each_mask_is_as_written_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(box_masks); i++)
        for_each_cpu_of(box_masks[i].cpus, check_mask, &box_masks[i]);
}

/* Every bit that some event sets in the files of github.com/intel/perfmon, commit 6dadedf3. */
static const struct published {
    const char *cpus;
    uint32_t msr;
    uint64_t bits;
} published[] = {
    {HSX SKX "GenuineIntel-6-4F GenuineIntel-6-56 ", 0xe01, 0x40ffff},
    {SKX, 0xe06, 0x4bc33},
    {HSX SKX ICX, 0x705, 0x40ff4f},
    {HSX SKX ICX, 0x711, 0x40c0ff},
    {SPR, 0x2fd2, 0xff4f},
    {GNR, 0x3ff2, 0x1f42},
    {HSW SKL, 0x700, 0x40ff36},
    {HSW SKL ICL, 0x3b3, 0xb40a387},
    {ADL, 0x2fd0, 0x400385},
    {MTL, 0x2012, 0x40078f},
    {MTL, 0x2042, 0x400935},
    {MTL, 0x2412, 0x400285},
    {ICX "GenuineIntel-6-6C ", 0xe01, 0x3ffffff0040ffff},
    {SPR, 0x2002, 0x13cdffff0000ffff},
    {"GenuineIntel-6-CF ", 0x2002, 0x33edffff0000ffff},
    {GNR "GenuineIntel-6-AF GenuineIntel-6-DD ", 0x2002, 0x78cdffff0000ffff},
};

static void check_published(const char *cpu, const void *row)
{
    const struct published *events = row;

    grant(cpu, "uncore");
    assert_int_equal(verdict_on_write(0, events->msr, events->bits), REASON_ALLOWED);
}

static void test_published_events_fit(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(published); i++)
        for_each_cpu_of(published[i].cpus, check_published, &published[i]);
}

static void for_each_model(void (*check)(const char *cpu))
{
    const struct catalog *catalog = catalog_get();

    for (const struct model *model = catalog->models;
         model < catalog->models + catalog->model_count; model++) {
        char cpu[CPU_ID_SIZE];
        const bool *first = memchr(model->numbers, true, sizeof(model->numbers));

        format_cpu_id(cpu, model->vendor, model->family, (unsigned)(first - model->numbers));
        check(cpu);
    }
}

static unsigned selects_seen;

static void check_no_interrupt(const char *cpu)
{
    grant(cpu, "uncore, uncore-threads, rdt");
    for (const struct plan_rule *rule = resolved.plan.rules;
         rule < resolved.plan.rules + resolved.plan.rule_count; rule++) {
        assert_int_not_equal(rule->msr, 0xc8f);
        if (!rule->writable)
            continue;
        assert_true(role_is_of_box(rule->role));
        selects_seen += role_is_select(rule->role);
        if (role_is_select(rule->role))
            assert_false(rule->write >> 20 & 1);
        /* The others pick the cores to interrupt, or wake them. */
        if (role_is_freeze(rule->role))
            assert_true(rule->write == 1 || !(rule->write & ~0xa0000000a0000000));
    }
}

static void test_nothing_raises_an_interrupt_or_changes_a_class(void **state)
{
    (void)state;
    for_each_model(check_no_interrupt);
    assert_true(selects_seen > 1000);
}

static void check_left_out(const char *cpu)
{
    grant(cpu, "monitor, energy, likwid, pcm, turbostat");
    for (size_t i = 0; i < resolved.plan.rule_count; i++)
        assert_false(role_is_of_box(resolved.plan.rules[i].role));
}

static void test_no_other_profile_has_a_box(void **state)
{
    (void)state;
    for_each_model(check_left_out);
}

static void test_the_machine_says_how_many_boxes_it_has(void **state)
{
    (void)state;
    fake_reset("0-3", "0-3");
    fake_model("GenuineIntel", 6, 0x8f);
    fake_msr(EVERY_CPU, 0x2ffe, 3);
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [uncore]");
    assert_int_not_equal(access_on(0, 0x2022), UNLISTED);
    assert_int_equal(access_on(0, 0x2032), UNLISTED);

    fake_reset("0-3", "0-3");
    fake_model("GenuineIntel", 6, 0x8f);
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [uncore]");
    assert_int_equal(access_on(0, 0x2002), UNLISTED);
    assert_non_null(strstr(resolved.messages, "lacks some kind of box"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_mask_is_as_written_down),
        cmocka_unit_test(test_published_events_fit),
        cmocka_unit_test(test_nothing_raises_an_interrupt_or_changes_a_class),
        cmocka_unit_test(test_no_other_profile_has_a_box),
        cmocka_unit_test(test_the_machine_says_how_many_boxes_it_has),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
