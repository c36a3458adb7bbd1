/* Plans, their files, and the decision that the kernel makes from their image. */
#include "compile/derive.h"
#include "compile/draft.h"
#include "compile/image.h"
#include "gate/plan_file.h"
#include "tests/unit/plans.h"
#include "util/memory.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define CPUS 1024
#define GROUP 2000

static struct plan_draft draft;
static struct image image;
static uint32_t member_groups[] = {7, GROUP};
static const struct identity member = {1000, member_groups, 2};

static void grant(enum subject_kind kind, uint32_t id, const char *cpus, const char *job,
                  const struct plan_rule *rules, size_t count)
{
    struct plan_grant record = {.kind = kind, .id = id};

    snprintf(record.job, sizeof(record.job), "%s", job);
    assert_int_equal(cpuset_parse(cpus, &record.cpus), 0);
    plan_add_grant(&draft, &record, "", "test");
    assert_int_equal(plan_bind(&draft, &record.cpus, rules, count), 0);
}

static void build(void)
{
    image_free(&image);
    image = image_build(&draft.plan, CPUS, 1);
}

static struct verdict ask(const struct identity *who, enum operation operation, unsigned cpu,
                          uint32_t msr, uint64_t value)
{
    return image_decide(&image, &draft.plan, &(struct question){who, operation, cpu, msr, value})
        .verdict;
}

static int clear(void **state)
{
    (void)state;
    image_free(&image);
    draft_free(&draft);
    return 0;
}

static void test_masks_of_two_rules_are_not_combined(void **state)
{
    const struct plan_rule rules[] = {{.msr = 5},
                                      {.msr = 5, .writable = 1, .write = 0x0f},
                                      {.msr = 5, .writable = 1, .write = 0xf0}};

    (void)state;
    grant(SUBJECT_GROUP, GROUP, "0", "", rules, 3);
    build();
    assert_int_equal(ask(&member, OP_WRITE, 0, 5, 0x0f).reason, REASON_ALLOWED);
    assert_int_equal(ask(&member, OP_WRITE, 0, 5, 0xf0).reason, REASON_ALLOWED);
    assert_int_equal(ask(&member, OP_WRITE, 0, 5, 0x11).reason, REASON_BITS);
    assert_int_equal(draft.plan.ruleset_count, 2);
}

static void test_kept_bits_are_those_of_the_cpu(void **state)
{
    const struct plan_rule rule = {.msr = 5, .writable = 1, .keep = 1, .write = 0xff};

    (void)state;
    grant(SUBJECT_GROUP, GROUP, "0-1023", "", &rule, 1);
    plan_add_kept(&draft, (struct plan_kept){0x100, 5, 1022});
    plan_add_kept(&draft, (struct plan_kept){0x200, 5, 1023});
    build();
    assert_int_equal(ask(&member, OP_WRITE, 1022, 5, 0x1ab).reason, REASON_ALLOWED);
    assert_int_equal(ask(&member, OP_WRITE, 1023, 5, 0x2ab).reason, REASON_ALLOWED);
    assert_int_equal(ask(&member, OP_WRITE, 1023, 5, 0x1ab).bits, 0x300);
    assert_int_equal(ask(&member, OP_WRITE, 1021, 5, 0).reason, REASON_KEEP_UNKNOWN);
    assert_int_equal(ask(&member, OP_READ, 1021, 5, 0).reason, REASON_ALLOWED);
}

static void test_interrupt_enables_are_never_kept(void **state)
{
    const struct plan_rule rules[] = {
        {.msr = 0x186, .writable = 1, .keep = 1, .write = 0x40ffff, .role = ROLE_SELECT},
        {.msr = 0x38d, .writable = 1, .keep = 1, .write = 0x222, .role = ROLE_FIXED}};

    (void)state;
    grant(SUBJECT_GROUP, GROUP, "0", "", rules, 2);
    plan_add_kept(&draft, (struct plan_kept){0x130000, 0x186, 0});
    plan_add_kept(&draft, (struct plan_kept){0x090, 0x38d, 0});
    build();
    assert_int_equal(ask(&member, OP_WRITE, 0, 0x186, 0x53003c).bits, 0x100000);
    assert_int_equal(ask(&member, OP_WRITE, 0, 0x186, 0x43003c).reason, REASON_ALLOWED);
    assert_int_equal(ask(&member, OP_WRITE, 0, 0x38d, 0x0b0).bits, 0x080);
    assert_int_equal(ask(&member, OP_WRITE, 0, 0x38d, 0x030).reason, REASON_ALLOWED);
}

static void test_every_bound_holds_at_its_edges(void **state)
{
    struct bound bounds[MAX_BOUNDS];
    const uint64_t middle = 0x1010101010101010;

    (void)state;
    for (uint64_t i = 0; i < MAX_BOUNDS; i++)
        bounds[i] = (struct bound){0xffULL << 8 * i, 0x0f, 0x11, 8 * i};
    const struct plan_rule rule = {.msr = 5,
                                   .writable = 1,
                                   .write = UINT64_MAX,
                                   .first_bound = plan_add_bounds(&draft, bounds, MAX_BOUNDS),
                                   .bound_count = MAX_BOUNDS};
    grant(SUBJECT_USER, member.uid, "0", "", &rule, 1);
    build();
    for (unsigned i = 0; i < MAX_BOUNDS; i++) {
        uint64_t step = 1ULL << 8 * i;

        assert_int_equal(ask(&member, OP_WRITE, 0, 5, middle - step).reason, REASON_ALLOWED);
        assert_int_equal(ask(&member, OP_WRITE, 0, 5, middle + step).reason, REASON_ALLOWED);
        assert_int_equal(ask(&member, OP_WRITE, 0, 5, middle - 2 * step).reason, REASON_BOUND);
        assert_int_equal(ask(&member, OP_WRITE, 0, 5, middle + 2 * step).bits, bounds[i].mask);
    }
}

static void test_any_of_65536_groups_counts(void **state)
{
    struct identity many = {1, xcalloc(65536, sizeof(uint32_t)), 65536};
    const uint32_t granted[] = {10, 12, 10 + 2 * 32767, 10 + 2 * 32768, 10 + 2 * 65535};

    (void)state;
    for (uint32_t i = 0; i < 65536; i++)
        many.groups[i] = 10 + 2 * i;
    for (uint32_t i = 0; i < COUNT_OF(granted); i++) {
        grant(SUBJECT_GROUP, granted[i], "0", "", &(struct plan_rule){.msr = i}, 1);
        grant(SUBJECT_GROUP, granted[i] + 1, "0", "", &(struct plan_rule){.msr = 100 + i}, 1);
    }
    build();
    for (uint32_t i = 0; i < COUNT_OF(granted); i++) {
        assert_int_equal(ask(&many, OP_READ, 0, i, 0).reason, REASON_ALLOWED);
        assert_int_equal(ask(&many, OP_READ, 0, 100 + i, 0).reason, REASON_UNLISTED);
    }
    free(many.groups);
}

static void test_64_grants_of_4096_rules_on_1024_cpus(void **state)
{
    static struct plan_rule rules[4096];

    (void)state;
    for (uint32_t uid = 0; uid < 64; uid++) {
        for (uint32_t i = 0; i < 4096; i++)
            rules[i].msr = i << 20 | uid; /* from one end of the 32 bits to the other */
        grant(SUBJECT_USER, uid, "1,1023", "", rules, 4096);
    }
    build();
    for (uint32_t i = 0; i < 4096; i++) {
        const struct identity user = {.uid = i % 64};
        uint32_t msr = i << 20 | user.uid;

        assert_int_equal(ask(&user, OP_READ, 1023, msr, 0).reason, REASON_ALLOWED);
        assert_int_equal(ask(&user, OP_READ, 1022, msr, 0).reason, REASON_UNLISTED);
        assert_int_equal(ask(&user, OP_READ, 1023, msr ^ 1, 0).reason, REASON_UNLISTED);
        assert_int_equal(ask(&user, OP_WRITE, 1, msr, 0).reason, REASON_READ_ONLY);
    }
    assert_in_range(image.count, 64 * 4096, 4 * 64 * 4096);
}

static size_t cells_with_key(uint64_t key)
{
    size_t count = 0;

    for (uint32_t i = 1; i <= image.cells[0].header.rule_slots; i++)
        count += image.cells[i].rule.key == key;
    return count;
}

static void test_an_exemption_takes_one_cell_and_grants_nothing(void **state)
{
    const uint64_t layout2_key = (MAX_RULESETS + 1ULL) << 32 | member.uid;

    (void)state;
    for (int i = 0; i < 2; i++)
        plan_add_exempt(&draft, member.uid);
    grant(SUBJECT_GROUP, GROUP, "0", "", &(struct plan_rule){.msr = 5}, 1);
    build();
    assert_true(image.cells[0].first.exemption_count > 0);
    assert_int_equal(image.cells[image.cells[0].first.exemptions_at].exempt_uid, member.uid);
    assert_int_equal(cells_with_key(layout2_key), 0);
    image_free(&image);
    image = image_for_layout(&draft.plan, CPUS, 1, 2);
    assert_int_equal(cells_with_key(layout2_key), 1);
    assert_int_equal(ask(&member, OP_READ, 0, member.uid, 0).reason, REASON_UNLISTED);
    assert_int_equal(ask(&member, OP_READ, 0, 5, 0).reason, REASON_ALLOWED);
}

static void test_rules_for_one_register_are_limited(void **state)
{
    static const struct plan_rule rules[MAX_RULES_PER_REGISTER + 1];
    const struct plan_grant record = {0};

    (void)state;
    plan_add_grant(&draft, &record, "", "test");
    assert_int_equal(plan_bind(&draft, &record.cpus, rules, COUNT_OF(rules)), -EBADMSG);
    assert_int_equal(plan_bind(&draft, &record.cpus, rules, COUNT_OF(rules) - 1), 0);
}

static void test_sets_of_rules_are_limited(void **state)
{
    const struct plan_grant record = {0};

    (void)state;
    for (uint32_t msr = 0; msr < MAX_RULESETS; msr++)
        grant(SUBJECT_GROUP, GROUP, "0", "", &(struct plan_rule){.msr = msr}, 1);
    assert_int_equal(plan_bind(&draft, &record.cpus, &(struct plan_rule){.msr = MAX_RULESETS}, 1),
                     -EBADMSG);
    assert_int_equal(plan_bind(&draft, &record.cpus, &(struct plan_rule){.msr = 0}, 1), 0);
}

static void end_job(const char *job)
{
    struct plan next;

    assert_int_equal(plan_without_job(&draft.plan, job, &next), 0);
    draft_free(&draft);
    draft = draft_from(&next);
    plan_free(&next);
}

static void test_jobs_share_rules_and_end_alone(void **state)
{
    const struct plan_rule rule = {.msr = 5};

    (void)state;
    grant(SUBJECT_USER, member.uid, "0", "a", &rule, 1);
    grant(SUBJECT_USER, member.uid, "1", "b", &rule, 1);
    assert_int_equal(draft.plan.ruleset_count, 1);
    end_job("a");
    build();
    assert_int_equal(ask(&member, OP_READ, 0, 5, 0).reason, REASON_UNLISTED);
    assert_int_equal(ask(&member, OP_READ, 1, 5, 0).reason, REASON_ALLOWED);
    end_job("b");
    assert_int_equal(draft.plan.rule_count, 0);
}

static void test_a_plan_file_opens_whole_or_not_at_all(void **state)
{
    const struct plan_rule rule = {.msr = 5, .writable = 1, .write = 0xff, .must_set = 1};
    const uint32_t newer = PLAN_LAYOUT + 1;
    char path[] = "/tmp/msrgate-plan-XXXXXX";
    struct plan loaded, unused;

    (void)state;
    close(mkstemp(path));
    grant(SUBJECT_GROUP, GROUP, "3", "job", &rule, 1);
    save_plan(&draft.plan, path);
    draft_free(&draft);
    assert_int_equal(plan_load(path, &loaded), 0);
    draft = draft_from(&loaded);
    plan_free(&loaded);
    grant(SUBJECT_GROUP, GROUP, "3", "", &(struct plan_rule){.msr = 6}, 1);
    build();
    assert_string_equal(draft.plan.grants[0].job, "job");
    assert_int_equal(ask(&member, OP_WRITE, 3, 5, 3).reason, REASON_ALLOWED);
    assert_int_equal(ask(&member, OP_WRITE, 3, 5, 2).reason, REASON_MISSING_BITS);

    assert_int_equal(truncate(path, 1200), 0);
    assert_int_equal(plan_load(path, &unused), -EINVAL);
    FILE *file = fopen(path, "r+");
    assert_non_null(file);
    fseek(file, 8, SEEK_SET);
    fwrite(&newer, sizeof(newer), 1, file);
    fclose(file);
    assert_int_equal(plan_load(path, &unused), -EPROTO);
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_masks_of_two_rules_are_not_combined, clear),
        cmocka_unit_test_teardown(test_kept_bits_are_those_of_the_cpu, clear),
        cmocka_unit_test_teardown(test_interrupt_enables_are_never_kept, clear),
        cmocka_unit_test_teardown(test_every_bound_holds_at_its_edges, clear),
        cmocka_unit_test_teardown(test_any_of_65536_groups_counts, clear),
        cmocka_unit_test_teardown(test_64_grants_of_4096_rules_on_1024_cpus, clear),
        cmocka_unit_test_teardown(test_an_exemption_takes_one_cell_and_grants_nothing, clear),
        cmocka_unit_test_teardown(test_rules_for_one_register_are_limited, clear),
        cmocka_unit_test_teardown(test_sets_of_rules_are_limited, clear),
        cmocka_unit_test_teardown(test_jobs_share_rules_and_end_alone, clear),
        cmocka_unit_test_teardown(test_a_plan_file_opens_whole_or_not_at_all, clear),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
