/* Watts, megahertz, and the ranges of the power profile. */
#include "cpu/facts.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#define SKYLAKE "GenuineIntel-6-55"
#define USUAL_UNITS 0xa0e03 /* 1/8 W, 2^-14 J */
#define RANGE(min, max) ((uint64_t)(max) << 32 | (uint64_t)(min) << 16)
#define POWER_INFO(min, max) (RANGE(min, max) | 1200) /* with a thermal specification */
#define LIMITS(first, second) ((uint64_t)(second) << 32 | (first))

static void fake_server(void)
{
    fake_reset("0-7", "0-7");
    fake_model("GenuineIntel", 6, 0x55);
    fake_cpuid(EVERY_CPU, 6, 0, 1 << 7, 0, 1 << 3, 0);
    fake_msr(EVERY_CPU, 0x606, USUAL_UNITS);
    fake_msr(EVERY_CPU, 0x614, POWER_INFO(560, 2400));
    fake_msr(EVERY_CPU, 0x61c, POWER_INFO(40, 300));
    fake_msr(EVERY_CPU, 0xce, 10ULL << 40 | 24 << 8);
    fake_msr(EVERY_CPU, 0x1ad, 0x1f1f2225);
    fake_msr(EVERY_CPU, 0x771, 10 << 24 | 37);
    fake_msr(EVERY_CPU, 0x620, 12 << 8 | 24);
}

static int convert(const char *cpu_id, enum purpose purpose, uint32_t msr, const char *bound)
{
    AUTO_FREE char *policy = xasprintf("version: 1\ngrants:\n- group: 7\n  registers:\n"
                                       "  - msr: %u\n    write: 0xffff\n    bounds:\n    - {%s}\n",
                                       msr, bound);

    return resolve_text(cpu_id, purpose, policy);
}

static void assert_converts(const char *cpu_id, uint32_t msr, const char *bound, uint64_t min,
                            uint64_t max)
{
    if (convert(cpu_id, RESOLVE_TO_ENFORCE, msr, bound))
        fail_msg("%s", resolved.messages);
    assert_int_equal(resolved.plan.bounds[0].min, min);
    assert_int_equal(resolved.plan.bounds[0].max, max);
}

static void assert_unresolvable(const char *cpu_id, uint32_t msr, const char *bound,
                                const char *cause)
{
    assert_int_equal(convert(cpu_id, RESOLVE_TO_ENFORCE, msr, bound), BAD_INPUT);
    assert_contains(resolved.messages, "p:8: error: ");
    assert_contains(resolved.messages, cause);
}

static void watts_use_the_machines_unit_and_round_inward(void **state)
{
    (void)state;
    fake_server();
    assert_converts(NULL, 0x610, "bits: 0-14, min: 50W, max: 150W", 400, 1200);
    assert_converts(NULL, 0x610, "bits: 0-14, min: 50.001W, max: 149.999W", 401, 1199);
    assert_converts(NULL, 0x610, "bits: 0-14, min: 50.125W, max: 50.125W", 401, 401);
    assert_converts(NULL, 0x618, "bits: 0-14, min: 7, max: 4095.999W", 7, 32767);
    assert_converts(NULL, 0x610, "bits: 0-14, min: 1W", 8, 32767);
    assert_unresolvable(NULL, 0x610, "bits: 0-14, max: 4096W", "too large");
    assert_unresolvable(NULL, 0x610, "bits: 0-14, min: 4095.9W", "too large");
    assert_unresolvable(NULL, 0x610, "bits: 0-14, min: 50.01W, max: 50.1W", "no value between");
    fake_msr(EVERY_CPU, 0x606, 0);
    assert_converts(SKYLAKE, 0x610, "bits: 0-14, min: 49.5W, max: 150.5W", 50, 150);
    fake_msr(EVERY_CPU, 0x606, 0x505); /* on Silvermont, 32 mW */
    assert_converts("GenuineIntel-6-37", 0x610, "bits: 0-14, min: 1W, max: 2W", 32, 62);
}

static void megahertz_round_inward(void **state)
{
    (void)state;
    fake_server();
    assert_converts(NULL, 0x199, "bits: 8-15, min: 1200MHz, max: 2400MHz", 12, 24);
    assert_converts(NULL, 0x620, "bits: 0-6, min: 1201MHz, max: 2399MHz", 13, 23);
    assert_unresolvable(NULL, 0x620, "bits: 0-6, max: 12800MHz", "too large");
}

static void a_unit_that_cannot_be_resolved_is_an_error(void **state)
{
    (void)state;
    fake_server();
    assert_unresolvable(NULL, 0x610, "bits: 0-13, max: 150W", "no known power");
    assert_unresolvable(NULL, 0x610, "bits: 0-14, max: 150MHz", "no known frequency");
    assert_unresolvable(NULL, 0x774, "bits: 0-7, max: 2000MHz", "no known frequency");
    assert_unresolvable(NULL, 0x999, "bits: 0-14, max: 150W", "no known power");
    assert_unresolvable("AuthenticAMD-25-1", 0x610, "bits: 0-14, max: 150W", "no known power");
    assert_unresolvable("GenuineIntel-6-1A", 0x199, "bits: 8-15, max: 2000MHz",
                        "no known frequency");
    assert_unresolvable("GenuineIntel-6-97", 0x199, "bits: 8-15, max: 2000MHz",
                        "no known frequency");
    fake_msr(5, 0x606, USUAL_UNITS + 1);
    assert_unresolvable(NULL, 0x610, "bits: 0-14, max: 150W", "differs between CPUs");
    fake_reset("0", "0");
    assert_unresolvable(SKYLAKE, 0x610, "bits: 0-14, max: 150W", "reading MSR_RAPL_POWER_UNIT");
    fake_read_error = -ENODATA;
    assert_unresolvable(SKYLAKE, 0x610, "bits: 0-14, max: 150W", "reading MSR_RAPL_POWER_UNIT");
}

static void inspection_says_what_it_assumes(void **state)
{
    (void)state;
    fake_server();
    fake_msr(EVERY_CPU, 0x606, 1);
    assert_int_equal(convert(NULL, RESOLVE_TO_INSPECT, 0x610, "bits: 0-14, max: 150W"), 0);
    assert_int_equal(resolved.plan.bounds[0].max, 300);
    assert_string_equal(resolved.messages, "");
    assert_int_equal(convert(SKYLAKE, RESOLVE_TO_INSPECT, 0x610, "bits: 0-14, max: 150W"), 0);
    assert_int_equal(resolved.plan.bounds[0].max, 1200);
    assert_contains(resolved.messages, "p:8: warning: watts are shown in the usual unit");
    fake_reset("0", "0");
    fake_model("GenuineIntel", 6, 0x55);
    fake_read_error = -EPERM;
    resolve_grant(NULL, RESOLVE_TO_INSPECT, "profiles: [power]");
    assert_int_equal(access_on(0, 0x610), 0x00ffffff00ffffff);
    assert_contains(resolved.messages, "MSR_PKG_POWER_LIMIT is shown without its bounds");
}

/* The field at `shift` takes min to max, while the rest of the register holds `rest`. */
static void assert_range(uint32_t msr, unsigned shift, uint64_t rest, uint64_t min, uint64_t max)
{
    assert_int_equal(verdict_on_write(0, msr, rest | min << shift), REASON_ALLOWED);
    assert_int_equal(verdict_on_write(0, msr, rest | max << shift), REASON_ALLOWED);
    assert_int_equal(verdict_on_write(0, msr, rest | (max + 1) << shift), REASON_BOUND);
    if (min)
        assert_int_equal(verdict_on_write(0, msr, rest | (min - 1) << shift), REASON_BOUND);
}

static void power_keeps_within_what_intel_reports(void **state)
{
    (void)state;
    fake_server();
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [power]");
    assert_string_equal(resolved.messages, "");
    assert_range(0x610, 0, LIMITS(0, 1000), 560, 2400);
    assert_range(0x610, 32, 1000, 560, 2400);
    assert_range(0x618, 0, 0, 40, 300);
    assert_range(0x199, 8, 0, 10, 37);
    assert_range(0x774, 0, 20 << 8, 10, 37);
    assert_range(0x774, 8, 20, 10, 37);
    assert_range(0x774, 16, 20 << 8 | 20, 0, 37);
    assert_range(0x620, 0, 12 << 8, 12, 24);
    assert_range(0x620, 8, 24, 12, 24);
    assert_int_equal(verdict_on_write(0, 0x610, 1ULL << 63 | LIMITS(1000, 1000)), REASON_BITS);
    assert_int_equal(access_on(0, 0x618), 0xfeffff);
    assert_int_equal(access_on(0, 0x1b0), 0xf);
    assert_int_equal(access_on(0, 0x1a4), 0xf);
    resolve_grant("GenuineIntel-6-5C", RESOLVE_TO_ENFORCE, "profiles: [power]");
    assert_int_equal(access_on(0, 0x1a4), 0x5);
    assert_int_equal(access_on(0, 0x620), READ_ONLY);
    assert_int_equal(access_on(0, 0x1b0), UNLISTED);
    resolve_grant("GenuineIntel-6-9C", RESOLVE_TO_ENFORCE, "profiles: [power]");
    assert_range(0x774, 8, 20, 10, 37);
}

static void power_keeps_within_what_amd_reports(void **state)
{
    (void)state;
    fake_reset("0", "0");
    fake_msr(EVERY_CPU, 0xc0010061, 2 << 4);
    fake_msr(EVERY_CPU, 0xc00102b0, 0xa6783c10);
    resolve_grant("AuthenticAMD-25-11", RESOLVE_TO_ENFORCE, "profiles: [power]");
    assert_range(0xc0010062, 0, 0, 0, 2);
    assert_range(0xc00102b3, 0, 0x20 << 8, 0x10, 0xa6);
    assert_range(0xc00102b3, 8, 0x20, 0x10, 0xa6);
    assert_int_equal(access_on(0, 0xc0000108), 0x2f);
    assert_int_equal(access_on(0, 0xc00102b1), READ_ONLY);
}

static void power_takes_the_tightest_range_among_cpus(void **state)
{
    (void)state;
    fake_server();
    fake_msr(6, 0x614, POWER_INFO(600, 3000));
    fake_msr(7, 0x614, POWER_INFO(500, 2000));
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [power]");
    assert_range(0x610, 0, LIMITS(0, 1000), 600, 2000);
}

/* The values are from dumps of real machines. */
static void the_thermal_specification_stands_in_for_a_missing_range(void **state)
{
    (void)state;
    static const struct {
        const char *id;
        uint64_t info, limits, min, first_max, second_max;
    } cases[] = {
        {"GenuineIntel-6-8F", 0x960, 0x00878b4000158960, 0x4b0, 0x960, 0xb40},
        {"GenuineIntel-6-4F", 0x1700460, 0x0007854000158460, 0x170, 0x460, 0x540},
        {"GenuineIntel-6-8C", 0xe0, 0x0042820000dd80e0, 0x70, 0xe0, 0x200},
        {"GenuineIntel-6-B7", 0x168, 0x0042000000dd8168, 0xb4, 0x168, 0x168},
        {"GenuineIntel-6-AD", 0x000f0960000007d0, 0x0087fff8005dfff8, 0x3e8, 0x960, 0x960},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fake_server();
        fake_msr(EVERY_CPU, 0x614, cases[i].info);
        fake_msr(EVERY_CPU, 0x610, cases[i].limits);
        fake_msr(EVERY_CPU, 0x61c, 0x802c00a200000088);
        resolve_grant(cases[i].id, RESOLVE_TO_ENFORCE, "profiles: [power]");
        assert_range(0x610, 0, LIMITS(0, cases[i].min), cases[i].min, cases[i].first_max);
        assert_range(0x610, 32, cases[i].min, cases[i].min, cases[i].second_max);
        assert_range(0x618, 0, 0, 0x44, 0xa2);
    }
    fake_server();
    fake_msr(EVERY_CPU, 0x614, POWER_INFO(700, 2400));
    fake_msr(5, 0x614, POWER_INFO(0, 2400));
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [power]");
    assert_range(0x610, 0, LIMITS(0, 1000), 700, 2400);
}

static void compiling_uses_the_survey_and_not_the_hardware(void **state)
{
    (void)state;
    const struct plan_grant grant = {.cpus = cpuset_all(), .kind = SUBJECT_GROUP, .id = 7};

    fake_server();
    resolve_machine(NULL);
    resolved.machine->hardware = NULL;
    assert_int_equal(
        resolve_profiles(&(struct plan){0}, &grant, "power", resolved.machine, &resolved.plan), 0);
    assert_range(0x610, 0, LIMITS(0, 1000), 560, 2400);
}

static void power_fails_closed_without_a_range(void **state)
{
    (void)state;
    static const uint64_t no_range[] = {RANGE(0, 0), RANGE(0, 2400), RANGE(560, 0),
                                        POWER_INFO(2500, 2600), POWER_INFO(1300, 0)};

    for (size_t i = 0; i < COUNT_OF(no_range); i++) {
        fake_server();
        fake_msr(EVERY_CPU, 0x610, LIMITS(1200, 1440));
        fake_msr(3, 0x614, no_range[i]);
        resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [power]");
        assert_int_equal(access_on(0, 0x610), READ_ONLY);
        assert_contains(resolved.messages,
                        "warning: profile power leaves MSR_PKG_POWER_LIMIT read-only");
    }
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [power], registers: [{msr: 0x610}]");
    assert_string_equal(resolved.messages, "");
    for (int fault = 0; fault < 2; fault++) {
        fake_reset("0", "0");
        fake_read_error = fault ? -EIO : -ENODATA;
        resolve_grant(SKYLAKE, RESOLVE_TO_ENFORCE, "profiles: [power]");
        assert_int_equal(access_on(0, 0x610), READ_ONLY);
        assert_int_equal(access_on(0, 0x199), READ_ONLY);
    }
}

static void a_sites_rule_replaces_powers_but_adds_to_others(void **state)
{
    (void)state;
    fake_server();
    resolve_grant(SKYLAKE, RESOLVE_TO_ENFORCE,
                  "profiles: [power, monitor], registers: [{msr: 0x199}, {msr: 0x186}, "
                  "{msr: 0x618, write: 0xfeffff, bounds: [{bits: 0-14, min: 10W, max: 20W}]}]");
    assert_range(0x618, 0, 0, 80, 160);
    assert_range(0x610, 32, 1000, 560, 2400);
    assert_int_equal(verdict_on_write(0, 0x199, 20 << 8), REASON_READ_ONLY);
    assert_int_equal(verdict_on_write(0, 0x186, 0x4100c0), REASON_ALLOWED);
}

static double joules(const char *cpu_id, uint32_t msr)
{
    resolve_machine(cpu_id);
    return machine_joules_per_count(resolved.machine, msr, USUAL_UNITS);
}

static void energy_units_follow_the_models_exceptions(void **state)
{
    (void)state;
    assert_true(joules(SKYLAKE, 0x611) == 0x1p-14);
    assert_true(joules(SKYLAKE, 0x619) == 0x1p-16);
    assert_true(joules("GenuineIntel-6-5E", 0x619) == 0x1p-14);
    assert_true(joules("GenuineIntel-6-8F", 0x64d) == 1);
    assert_true(joules("GenuineIntel-6-AD", 0x64d) == 1);
    assert_true(joules("GenuineIntel-6-AF", 0x64d) == 0x1p-14);
    assert_true(joules("HygonGenuine-24-1", 0xc001029b) == 0x1p-14);
    assert_true(joules("GenuineIntel-6-37", 0x611) == 1e-6 * 0x1p14);
    assert_true(joules("AuthenticAMD-25-1", 0xc001029b) == 0x1p-14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(watts_use_the_machines_unit_and_round_inward),
        cmocka_unit_test(megahertz_round_inward),
        cmocka_unit_test(a_unit_that_cannot_be_resolved_is_an_error),
        cmocka_unit_test(inspection_says_what_it_assumes),
        cmocka_unit_test(power_keeps_within_what_intel_reports),
        cmocka_unit_test(power_keeps_within_what_amd_reports),
        cmocka_unit_test(power_takes_the_tightest_range_among_cpus),
        cmocka_unit_test(the_thermal_specification_stands_in_for_a_missing_range),
        cmocka_unit_test(compiling_uses_the_survey_and_not_the_hardware),
        cmocka_unit_test(power_fails_closed_without_a_range),
        cmocka_unit_test(a_sites_rule_replaces_powers_but_adds_to_others),
        cmocka_unit_test(energy_units_follow_the_models_exceptions),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
