/* The nodes' ACLs, against what libacl makes of the same entries. */
#include "gate/acl.h"
#include "tests/unit/plans.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"

#define ROOT_ONLY "user::rw-,group::---,other::---"

static void admit(struct plan *plan, enum subject_kind kind, uint32_t id, const char *cpus)
{
    struct plan_grant grant = {.kind = kind, .id = id};

    assert_int_equal(cpuset_parse(cpus, &grant.cpus), 0);
    add_rules(plan, &grant, &(struct plan_rule){.msr = 0x10}, 1);
}

static struct plan example(void)
{
    struct plan plan = {0};

    admit(&plan, SUBJECT_GROUP, 7, "0");
    admit(&plan, SUBJECT_USER, 4000000000U, "0-1");
    admit(&plan, SUBJECT_USER, 7, "0");
    admit(&plan, SUBJECT_USER, SELF_TEST_UID, "0-2");
    admit(&plan, SUBJECT_USER, 7, "0");
    return plan;
}

static void assert_acl(const char *before, unsigned cpu, const char *after)
{
    AUTO(plan_free) struct plan plan = example();
    AUTO(admissions_free) struct admissions admissions = admissions_of(&plan);
    AUTO(acl_release) struct acl base = {0};
    AUTO(acl_release) struct acl expected = {0};

    assert_int_equal(acl_parse(before, &base), 0);
    assert_int_equal(acl_parse(after, &expected), 0);
    AUTO(acl_release) struct acl made = acl_admitting(&base, &admissions, cpu);

    assert_int_equal(made.count, expected.count);
    assert_memory_equal(made.entries, expected.entries, made.count * sizeof(*made.entries));
}

static void each_cpu_admits_its_own_users_once(void **state)
{
    (void)state;
    assert_acl(ROOT_ONLY, 0, ROOT_ONLY ",user:7:rw-,user:4000000000:rw-,group:7:rw-,mask::rw-");
    assert_acl(ROOT_ONLY, 1, ROOT_ONLY ",user:4000000000:rw-,mask::rw-");
    assert_acl(ROOT_ONLY, 2, ROOT_ONLY);
}

static void earlier_entries_stay(void **state)
{
    const char *before = ROOT_ONLY ",user:7:--x,user:8:r--,group:6:r--,mask::r-x";

    (void)state;
    assert_acl(before, 0,
               ROOT_ONLY ",user:7:rwx,user:8:r--,user:4000000000:rw-,group:6:r--,group:7:rw-,"
                         "mask::rwx");
    assert_acl(before, 2, before);
}

static void the_fullest_node_counts(void **state)
{
    AUTO(plan_free) struct plan plan = example();

    (void)state;
    assert_int_equal(most_admitted(&plan, 3), 3);
    assert_int_equal(most_admitted(&(struct plan){0}, 3), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cpu_admits_its_own_users_once),
        cmocka_unit_test(earlier_entries_stay),
        cmocka_unit_test(the_fullest_node_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
