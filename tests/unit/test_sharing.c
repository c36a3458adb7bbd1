/* Registers that several CPUs share: a job writes and restores one only if it holds them all. */
#include "tests/unit/fake_computer.h"
#include "tools/snapshot/snapshot.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define PREFETCH 0x1a4
#define OFFCORE 0x1a6
#define BIAS 0x1b0
#define SKYLAKE "GenuineIntel-6-55"

/* Sixteen CPUs: two packages of two modules of two cores of two threads. */
static int set_up(void **state)
{
    (void)state;
    fake_reset("0-15", "0-15");
    fake_topology(SHARED_BY_PACKAGE, 8);
    fake_topology(SHARED_BY_MODULE, 4);
    fake_topology(SHARED_BY_CORE, 2);
    return 0;
}

static void grant_job(const char *cpu_id, const char *profiles, const char *cpus)
{
    struct plan_grant grant = {.kind = SUBJECT_USER, .id = 1000, .job = "j"};

    assert_int_equal(cpuset_parse(cpus, &grant.cpus), 0);
    resolve_machine(cpu_id);
    capture_start();
    int status =
        resolve_profiles(&(struct plan){0}, &grant, profiles, resolved.machine, &resolved.plan);

    capture_end();
    assert_int_equal(status, 0);
}

static void assert_cpus(const struct cpuset *cpus, const char *expected)
{
    AUTO_FREE char *list = cpuset_format(cpus);

    assert_string_equal(list, expected);
}

static void assert_writable_on(uint32_t msr, const char *expected)
{
    struct cpuset cpus = {0};

    for (unsigned cpu = 0; cpu < 16; cpu++) {
        if (rule_on(cpu, msr) && rule_on(cpu, msr)->writable)
            cpuset_add(&cpus, cpu);
    }
    assert_cpus(&cpus, expected);
}

static void each_register_needs_all_cpus_that_share_it_on_that_model(void **state)
{
    (void)state;
    static const char *const package = "0-7", *const module = "0-11", *const core = "0-13",
                             *const thread = "0-14";
    const struct {
        const char *cpu_id;
        uint32_t msr;
        const char *writable;
    } cases[] = {
        {SKYLAKE, BIAS, package},
        {SKYLAKE, PREFETCH, core},
        {SKYLAKE, OFFCORE, thread},
        {SKYLAKE, 0x186, thread},
        {"GenuineIntel-6-2C", OFFCORE, core},
        {"GenuineIntel-6-2C", 0x3f6, core},
        {"GenuineIntel-6-37", OFFCORE, module},
        {"GenuineIntel-6-57", OFFCORE + 1, module},
        {"GenuineIntel-6-5C", OFFCORE, thread},
        {"GenuineIntel-6-AF", PREFETCH, module},
        {"GenuineIntel-6-97", PREFETCH, module},
        {"AuthenticAMD-25-11", 0xc0000108, core},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        grant_job(cases[i].cpu_id, "likwid,power", thread);
        assert_writable_on(cases[i].msr, cases[i].writable);
        assert_non_null(rule_on(14, cases[i].msr));
    }
}

static void one_thread_is_enough_for_the_counting_tools(void **state)
{
    (void)state;
    static const char *const models[] = {"GenuineIntel-6-2D", SKYLAKE,
                                         "GenuineIntel-6-8F", "GenuineIntel-6-97",
                                         "GenuineIntel-6-AF", "AuthenticAMD-25-11",
                                         "HygonGenuine-24-1"};

    for (size_t i = 0; i < COUNT_OF(models); i++) {
        grant_job(models[i], "likwid,pcm", "0-7");
        assert_true(resolved.plan.rule_count > 20);
        for (size_t rule = 0; rule < resolved.plan.rule_count; rule++)
            assert_false(resolved.plan.rules[rule].writable && resolved.plan.rules[rule].sharing);
    }
}

static void an_unknown_topology_holds_nothing_smaller_than_a_package(void **state)
{
    (void)state;
    fake_topology(SHARED_BY_CORE, 0);
    grant_job("GenuineIntel-6-AF", "power", "0-14");
    assert_writable_on(PREFETCH, "0-7");
    fake_topology(SHARED_BY_PACKAGE, 0);
    grant_job(SKYLAKE, "power", "0-15");
    assert_writable_on(PREFETCH, "");
    assert_writable_on(BIAS, "");
}

/* The policy's own grants are not cut down, so there the snapshot alone must leave a register out.
 */
static void a_job_restores_a_shared_register_only_where_it_holds_it(void **state)
{
    (void)state;
    const struct identity user = {1000, (uint32_t[]){7}, 1};
    struct cpuset cpus, prefetch = {0}, offcore = {0};

    resolve_grant(SKYLAKE, RESOLVE_TO_ENFORCE, "profiles: [monitor, power]");
    assert_writable_on(PREFETCH, "0-15");
    assert_int_equal(cpuset_parse("0-2", &cpus), 0);
    const struct job_scope scope = {"j", &user, machine_holding(resolved.machine, &cpus)};
    AUTO(snapshot_free) struct snapshot covered = snapshot_cover(&resolved.plan, &cpus, &scope);

    FOR_EACH_CPU (cpu, &cpus) {
        if (snapshot_find(&covered, cpu, PREFETCH))
            cpuset_add(&prefetch, cpu);
        if (snapshot_find(&covered, cpu, OFFCORE))
            cpuset_add(&offcore, cpu);
        assert_null(snapshot_find(&covered, cpu, BIAS));
    }
    assert_cpus(&prefetch, "0-1");
    assert_cpus(&offcore, "0-2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_register_needs_all_cpus_that_share_it_on_that_model, set_up),
        cmocka_unit_test_setup(one_thread_is_enough_for_the_counting_tools, set_up),
        cmocka_unit_test_setup(an_unknown_topology_holds_nothing_smaller_than_a_package, set_up),
        cmocka_unit_test_setup(a_job_restores_a_shared_register_only_where_it_holds_it, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
