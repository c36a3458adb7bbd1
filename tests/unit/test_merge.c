/* From a plan to the value that a merged write sends. */
#include "tests/unit/plans.h"
#include "tests/unit/scratch.h"
#include "tools/preload/merge.h"
#include "tools/run/masks.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define MSR 0x20e

static const struct identity member = {.uid = 1000, .groups = (uint32_t[]){50}, .group_count = 1};

static void grant(struct plan *plan, uint32_t gid, const char *cpus, struct plan_rule rule)
{
    struct plan_grant record = {.kind = SUBJECT_GROUP, .id = gid};

    rule.msr = rule.msr ?: MSR;
    rule.writable = rule.write != 0;
    assert_int_equal(cpuset_parse(cpus, &record.cpus), 0);
    add_rules(plan, &record, &rule, 1);
}

static uint64_t sent(const struct plan *plan, const struct identity *who, unsigned cpu,
                     uint64_t value, uint64_t current)
{
    AUTO_FREE struct merge_table *table = masks_collect(plan, who);
    struct rule_range rules = rules_for(table, MSR);

    if (!merge_needed_anywhere(rules, value) || !merge_needed_on(rules, cpu, value))
        return value;
    return merge_value(rules, cpu, value, current);
}

static void protected_bits_come_from_the_register(void **state)
{
    (void)state;
    AUTO(plan_free) struct plan plan = {0};

    grant(&plan, 50, "0", (struct plan_rule){.msr = MSR + 1, .write = 1});
    grant(&plan, 50, "0", (struct plan_rule){.write = 0xff, .keep = true});
    grant(&plan, 50, "0", (struct plan_rule){.msr = MSR - 1, .write = 1});
    assert_int_equal(sent(&plan, &member, 0, UINT64_MAX, 0xab00), 0xabff);
    assert_int_equal(sent(&plan, &member, 0, 0, 0xabcd), 0xab00);
}

static void interrupt_enables_are_never_kept(void **state)
{
    (void)state;
    AUTO(plan_free) struct plan select = {0};
    AUTO(plan_free) struct plan fixed = {0};

    grant(&select, 50, "0", (struct plan_rule){.write = 0xff, .keep = true, .role = ROLE_SELECT});
    grant(&fixed, 50, "0", (struct plan_rule){.write = 0x2, .keep = true, .role = ROLE_FIXED});
    assert_int_equal(sent(&select, &member, 0, 0x1000c0, 0x13003c), 0x300c0);
    assert_int_equal(sent(&fixed, &member, 0, 0x2, 0xb8), 0x32);
}

static void a_write_that_is_allowed_stays_as_it_is(void **state)
{
    (void)state;
    AUTO(plan_free) struct plan plan = {0};

    grant(&plan, 50, "0", (struct plan_rule){.write = 0xf, .keep = true});
    grant(&plan, 50, "0", (struct plan_rule){.write = 0xff});
    assert_int_equal(sent(&plan, &member, 0, 0x12, 0xab00), 0x12);
}

static void masks_are_never_combined(void **state)
{
    (void)state;
    AUTO(plan_free) struct plan plan = {0};

    grant(&plan, 50, "0", (struct plan_rule){.write = 0x0f});
    grant(&plan, 50, "0", (struct plan_rule){.write = 0xf0});
    assert_int_equal(sent(&plan, &member, 0, 0x17, 0), 0x07);
    assert_int_equal(sent(&plan, &member, 0, 0x71, 0), 0x70);
}

static void only_own_rules_on_this_cpu_count(void **state)
{
    (void)state;
    AUTO(plan_free) struct plan plan = {0};
    const struct identity root = {.uid = 0, .groups = member.groups, .group_count = 1};

    grant(&plan, 50, "1-2,4095", (struct plan_rule){.write = 0xf});
    grant(&plan, 50, "3", (struct plan_rule){0});
    grant(&plan, 51, "0-4095", (struct plan_rule){.write = 0xff});
    for (unsigned cpu = 0; cpu < 5; cpu++)
        assert_int_equal(sent(&plan, &member, cpu, 0xfff, 0), cpu == 1 || cpu == 2 ? 0xf : 0xfff);
    assert_int_equal(sent(&plan, &member, 4095, 0xfff, 0), 0xf);
    assert_int_equal(sent(&plan, &root, 1, 0xfff, 0), 0xfff);
}

static uint64_t few_bits(unsigned *seed)
{
    return (uint64_t)(rand_r(seed) & 0xf) << 30;
}

static bool allows(const struct plan *plan, uint64_t value)
{
    AUTO(image_free) struct image image = image_build(plan, 1, 0);
    const struct question question = {&member, OP_WRITE, 0, MSR, value};

    return image_decide(&image, plan, &question).verdict.reason == REASON_ALLOWED;
}

static void the_kernel_accepts_what_is_merged(void **state)
{
    (void)state;
    unsigned seed = 4;

    for (int round = 0; round < 2000; round++) {
        AUTO(plan_free) struct plan plan = {0};
        uint64_t current = few_bits(&seed), value = few_bits(&seed);

        for (int rule = 0; rule < 3; rule++)
            grant(&plan, 50, "0",
                  (struct plan_rule){.write = few_bits(&seed) | 1,
                                     .keep = rule == 2 || rand_r(&seed) % 2});
        add_kept(&plan, (struct plan_kept){.value = current, .msr = MSR});
        uint64_t merged = sent(&plan, &member, 0, value, current);
        assert_true(allows(&plan, merged));
        assert_true(merged == value || !allows(&plan, value));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(protected_bits_come_from_the_register),
        cmocka_unit_test(interrupt_enables_are_never_kept),
        cmocka_unit_test(a_write_that_is_allowed_stays_as_it_is),
        cmocka_unit_test(masks_are_never_combined),
        cmocka_unit_test(only_own_rules_on_this_cpu_count),
        cmocka_unit_test(the_kernel_accepts_what_is_merged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
