/* From CPUID or --cpu to kinds of CPU. */
#include "cpu/facts.h"
#include "cpu/probe/probe.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <sched.h>

#define P_CORE 0x40000000
#define E_CORE 0x20000000

static void fake_perfmon(uint32_t version, uint32_t general, uint32_t fixed)
{
    fake_cpuid(EVERY_CPU, 0xa, 0, 7 << 24 | 48 << 16 | general << 8 | version, 1 << 2, 0,
               48 << 5 | fixed);
}

/* CPU 0 is a performance core, and the others are efficiency cores. */
static void fake_hybrid(const char *online, unsigned model)
{
    fake_reset(online, "0-3");
    fake_model("GenuineIntel", 6, model);
    fake_cpuid(EVERY_CPU, 7, 0, 1, 0, 0, 1 << 15);
    fake_cpuid(EVERY_CPU, 0x1a, 0, E_CORE, 0, 0, 0);
    fake_cpuid(0, 0x1a, 0, P_CORE, 0, 0, 0);
    fake_perfmon(5, 6, 3);
}

static void resolve_monitor(const char *cpu_id)
{
    resolve_grant(cpu_id, RESOLVE_TO_ENFORCE, "profiles: [monitor]");
}

static void counter_counts_come_from_cpuid(void **state)
{
    (void)state;
    fake_reset("0-3", "0-7");
    fake_model("GenuineIntel", 6, 0x55);
    fake_perfmon(4, 8, 3);
    resolve_monitor(NULL);
    assert_string_equal(machine_id(resolved.machine), "GenuineIntel-6-55");
    assert_string_equal(resolved.plan.cpu_id, "");
    assert_int_equal(resolved.plan.binding_count, 1);
    assert_int_equal(access_on(7, 0x38f), 0x7000000ff);
    assert_int_equal(access_on(7, 0x18d), 0xffc5ffff);
    assert_int_equal(machine_counters(resolved.machine, 0).absent_events, 0xffffff84);
    fake_perfmon(4, 200, 31);
    resolve_monitor(NULL);
    assert_int_equal(access_on(0, 0x38f), 0x7f000003ff);
    fake_perfmon(1, 2, 3);
    resolve_monitor(NULL);
    assert_int_equal(access_on(0, 0x187), 0xffc5ffff);
    assert_int_equal(access_on(0, 0x309), UNLISTED);
    assert_int_equal(access_on(0, 0x38f), UNLISTED);
    fake_perfmon(0, 0, 0);
    resolve_monitor(NULL);
    assert_int_equal(access_on(0, 0x186), UNLISTED);
    assert_int_equal(access_on(0, 0x3fd), READ_ONLY);
}

static void amd_counter_counts_come_from_cpuid(void **state)
{
    (void)state;
    fake_reset("0", "0");
    fake_model("AuthenticAMD", 0x19, 0x11);
    resolve_monitor(NULL);
    assert_string_equal(machine_id(resolved.machine), "AuthenticAMD-25-11");
    assert_contains(resolved.messages, "has nothing for this CPU");
    fake_cpuid(EVERY_CPU, 0x80000001, 0, 0, 0, 1 << 23, 0);
    resolve_monitor(NULL);
    assert_int_equal(machine_counters(resolved.machine, 0).general, 0x3f);
    assert_int_equal(access_on(0, 0xc0000301), UNLISTED);
    fake_cpuid(EVERY_CPU, 0x80000022, 0, 1, 4, 0, 0);
    resolve_monitor(NULL);
    assert_int_equal(access_on(0, 0xc0000301), 0xf);
    fake_cpuid(EVERY_CPU, 0x80000022, 0, 1, 15, 0, 0);
    resolve_monitor(NULL);
    assert_int_equal(access_on(0, 0xc0000301), 0x3f);
}

static void another_vendor_gets_no_counters(void **state)
{
    (void)state;
    fake_reset("0", "0");
    fake_model("CentaurHauls", 6, 0x55);
    fake_perfmon(4, 8, 3);
    resolve_monitor(NULL);
    assert_contains(resolved.messages, "CentaurHauls-6-55 is an unknown CPU model");
    assert_int_equal(resolved.plan.rule_count, 0);
}

static void alder_lakes_cores_differ_and_an_offline_one_gets_what_they_share(void **state)
{
    (void)state;
    fake_hybrid("0-2", 0x97);
    resolve_monitor(NULL);
    assert_int_equal(resolved.plan.binding_count, 3);
    assert_int_equal(access_on(0, 0x38f), 0x1000f000000ff);
    assert_int_equal(access_on(0, 0x1a6), 0x3fffffffff);
    assert_int_equal(access_on(2, 0x38f), 0x70000003f);
    assert_int_equal(access_on(2, 0x1a6), 0x8003f03fffffffff);
    assert_int_equal(access_on(2, 0x30c), UNLISTED);
    assert_int_equal(access_on(3, 0x38f), 0x70000003f);
    assert_int_equal(access_on(3, 0x1a6), 0x3fffffffff);
    assert_int_equal(machine_counters(resolved.machine, 0).fixed, 0xf);
    assert_int_equal(machine_counters(resolved.machine, 3).fixed, 0x7);
}

static void an_offline_cpu_may_be_of_a_type_that_was_not_seen(void **state)
{
    (void)state;
    fake_hybrid("0", 0x97);
    resolve_monitor(NULL);
    assert_int_equal(access_on(0, 0x38f), 0x1000f000000ff);
    assert_int_equal(access_on(1, 0x38f), 0x70000003f);
}

static void later_hybrids_list_their_counters_on_each_cpu(void **state)
{
    (void)state;
    fake_hybrid("0-3", 0xbd);
    fake_perfmon(6, 8, 3);
    fake_cpuid(EVERY_CPU, 7, 1, 1 << 8, 0, 0, 0);
    fake_cpuid(EVERY_CPU, 0x23, 0, 3, 0, 0, 0);
    fake_cpuid(0, 0x23, 0, 3, 3, 0, 0);
    fake_cpuid(EVERY_CPU, 0x23, 1, 0xff, 0x77, 0, 0);
    fake_cpuid(0, 0x23, 1, 0x3ff, 0xf, 0, 0);
    resolve_monitor(NULL);
    assert_int_equal(resolved.plan.binding_count, 2);
    assert_int_equal(access_on(0, 0x38f), 0x1000f000003ff);
    assert_int_equal(access_on(0, 0x1925), 0xff10ffc5ffff);
    assert_int_equal(access_on(1, 0x38d), 0x2220222);
    assert_int_equal(access_on(1, 0x1901), 0xffc5ffff);
    assert_int_equal(access_on(1, 0x1925), UNLISTED);
}

static void a_stand_in_for_a_hybrid_enforces_what_both_types_share(void **state)
{
    (void)state;
    fake_reset("0-3", "0-3");
    resolve_monitor("GenuineIntel-6-BD");
    assert_contains(resolved.messages, "GenuineIntel-6-BD:p-core");
    assert_int_equal(access_on(0, 0x38f), 0x7000000ff);
    assert_int_equal(access_on(0, 0x1a6), 0x3ffffffffff);
    assert_int_equal(resolve_text("GenuineIntel-6-BD:p-core", RESOLVE_TO_ENFORCE,
                                  "version: 1\ngrants: [{group: 7, profiles: [monitor]}]"),
                     BAD_INPUT);
    assert_int_equal(resolved.plan.binding_count, 0);
}

static void this_machines_cpus_do_not_limit_anothers(void **state)
{
    (void)state;
    fake_reset("0-3", "0-3");
    resolve_grant("GenuineIntel-6-55", RESOLVE_TO_INSPECT, "cpus: 100-199, profiles: [monitor]");
    assert_string_equal(resolved.messages, "");
    assert_int_equal(cpuset_count(&resolved.plan.bindings[0].cpus), 100);
    resolve_grant("GenuineIntel-6-55", RESOLVE_TO_ENFORCE, "cpus: 100-199, profiles: [monitor]");
    assert_contains(resolved.messages, "p:3: warning: this machine has none of the grant's CPUs");
}

static void many_cpus_of_one_kind_share_one_binding(void **state)
{
    (void)state;
    fake_reset("0-1023", "0-1023");
    fake_model("GenuineIntel", 6, 0x8f);
    fake_perfmon(5, 8, 4);
    resolve_monitor(NULL);
    assert_int_equal(resolved.plan.binding_count, 1);
    assert_int_equal(access_on(1023, 0x38f), 0x1000f000000ff);
}

static void cpu_ids_are_read_as_perf_spells_them(void **state)
{
    (void)state;
    static const char *const bad[][2] = {
        {"GenuinIntel-6-55", "did you mean 'GenuineIntel'"},
        {"GenuineIntel", "expected vendor"},
        {"GenuineIntel-6", "expected vendor"},
        {"GenuineIntel-6-", "expected vendor"},
        {"GenuineIntel-6-155", "expected vendor"},
        {"GenuineIntel-f-55", "expected vendor"},
        {"GenuineIntel-6-55-4-1", "expected vendor"},
        {"GenuineIntel-6-55:p-core", "one type of core"},
        {"GenuineIntel-6-97:big", "p-core or e-core"},
    };

    resolve_machine("genuineintel-6-8f-4");
    assert_string_equal(machine_id(resolved.machine), "GenuineIntel-6-8F");
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct machine *machine = NULL;

        capture_start();
        int status = machine_open(bad[i][0], &machine);
        const char *messages = capture_end();

        assert_int_equal(status, BAD_INPUT);
        assert_contains(messages, bad[i][1]);
        assert_null(machine);
    }
}

static void asking_the_real_cpus_leaves_the_affinity_as_it_was(void **state)
{
    (void)state;
    AUTO(machine_close) struct machine *machine = NULL;
    cpu_set_t before, after;

    assert_int_equal(sched_getaffinity(0, sizeof(before), &before), 0);
    assert_int_equal(machine_open(NULL, &machine), 0);
    assert_int_equal(sched_getaffinity(0, sizeof(after), &after), 0);
    assert_true(CPU_EQUAL(&before, &after));
    assert_int_equal(machine_counters(machine, 0).amd, !!__builtin_cpu_is("amd"));
}

static void no_name_and_no_model_is_listed_twice(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_get();

    for (size_t i = 0; i < catalog->register_count; i++)
        assert_ptr_equal(register_named(catalog->registers[i].name), &catalog->registers[i]);
    for (const struct model *a = catalog->models; a < catalog->models + catalog->model_count; a++) {
        for (const struct model *b = catalog->models; b < a; b++) {
            for (size_t i = 0; a->vendor == b->vendor && a->family == b->family && i < 256; i++) {
                if (a->numbers[i] && b->numbers[i])
                    fail_msg("model 0x%zx is both %s and %s", i, a->name, b->name);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_name_and_no_model_is_listed_twice),
        cmocka_unit_test(counter_counts_come_from_cpuid),
        cmocka_unit_test(amd_counter_counts_come_from_cpuid),
        cmocka_unit_test(another_vendor_gets_no_counters),
        cmocka_unit_test(alder_lakes_cores_differ_and_an_offline_one_gets_what_they_share),
        cmocka_unit_test(an_offline_cpu_may_be_of_a_type_that_was_not_seen),
        cmocka_unit_test(later_hybrids_list_their_counters_on_each_cpu),
        cmocka_unit_test(a_stand_in_for_a_hybrid_enforces_what_both_types_share),
        cmocka_unit_test(this_machines_cpus_do_not_limit_anothers),
        cmocka_unit_test(many_cpus_of_one_kind_share_one_binding),
        cmocka_unit_test(cpu_ids_are_read_as_perf_spells_them),
        cmocka_unit_test(asking_the_real_cpus_leaves_the_affinity_as_it_was),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
