/* The parts of sharing with perf that need no kernel. */
#include "compile/pmu_needs.h"
#include "gate/perf/leftovers.h"
#include "tests/unit/plans.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define CHECK "check --cpu GenuineIntel-6-55 "
#define SELECT 0x186
#define FIXED_CONTROL 0x38d

static const struct plan_rule select_rule = {
    .msr = SELECT, .role = ROLE_SELECT, .writable = true, .write = 0xffc5ffff};
static const struct plan_rule fixed_rule = {
    .msr = FIXED_CONTROL, .role = ROLE_FIXED, .writable = true, .write = 0x222};

/* One register on two CPUs. */
static uint64_t values[2];

static int read_value(struct registers *self, unsigned cpu, uint32_t msr, uint64_t *value)
{
    (void)self, (void)msr;
    *value = values[cpu];
    return 0;
}

static int write_value(struct registers *self, unsigned cpu, uint32_t msr, uint64_t value)
{
    (void)self, (void)msr;
    values[cpu] = value;
    return 0;
}

static struct plan plan_on_cpu_0(const struct plan_rule *rule, bool reserve)
{
    struct plan plan = {0};

    add_rules(&plan, &(struct plan_grant){.cpus = {{1}}, .reserve = reserve}, rule, 1);
    return plan;
}

static void only_what_perf_stopped_is_cleared_and_only_where_granted(void **state)
{
    static const struct {
        const struct plan_rule *rule;
        uint64_t value;
        bool is_cleared;
    } cases[] = {
        {&select_rule, 0x130076, true},  /* perf has stopped it */
        {&select_rule, 0x530076, false}, /* perf is running it */
        {&select_rule, 0x4100c0, false}, /* a user owns it */
        {&select_rule, 0x0100c0, false}, /* a user is about to start it */
        {&fixed_rule, 0x080, true},      {&fixed_rule, 0x0b0, false},
        {&fixed_rule, 0x082, false}, /* a user owns another of its counters */
    };
    struct registers registers = {read_value, write_value};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(plan_free) struct plan plan = plan_on_cpu_0(cases[i].rule, false);

        values[0] = values[1] = cases[i].value;
        leftovers_clear(&plan, &(struct cpuset){{3}}, &registers);
        assert_int_equal(values[0], cases[i].is_cleared ? 0 : cases[i].value);
        assert_int_equal(values[1], cases[i].value);
    }
}

static void a_plan_needs_counters_if_it_can_start_one_or_reserves(void **state)
{
    static const struct {
        struct plan_rule rule;
        bool reserve, needs;
    } cases[] = {
        {{.role = ROLE_SELECT, .writable = true, .write = 1 << 22}, false, true},
        {{.role = ROLE_FIXED, .writable = true, .write = 0x20}, false, true},
        {{.role = ROLE_SELECT, .writable = true, .write = 0xffff}, false, false},
        {{.role = ROLE_COUNT, .writable = true, .write = UINT64_MAX}, false, false},
        {{.role = ROLE_SELECT}, false, false},
        {{.role = ROLE_SELECT}, true, true},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(plan_free) struct plan plan = plan_on_cpu_0(&cases[i].rule, cases[i].reserve);

        assert_int_equal(plan_needs_counters(&plan), cases[i].needs);
    }
}

static void check_shows_the_watchdog_and_reservations(void **state)
{
    (void)state;
    scratch_write("p", "version: 1\nwatchdog: pause\n"
                       "grants: [{group: 4242, cpus: 1, reserve: true, profiles: monitor}]\n");
    struct run run = run_msrgate(CHECK "--policy p");
    assert_contains(run.out, "It pauses the NMI watchdog");
    assert_contains(run.out, "on CPUs 1, with perf kept off: ");
    run = run_msrgate(CHECK "--policy p --json");
    assert_contains(run.out, "\"reserve\":true");
    assert_contains(run.out, "\"watchdog\":\"pause\"");
    assert_contains(run_msrgate(CHECK "--policy p --allowlist").err, "does not keep perf off");

    run = run_msrgate(CHECK "--policy fixtures/policy-v1.yaml --json");
    assert_null(strstr(run.out, "\"reserve\":true"));
    assert_contains(run.out, "\"watchdog\":\"keep\"");
}

static void a_group_gets_the_profiles_that_are_named(void **state)
{
    static const char *const bad[][2] = {
        {CHECK "--group 4242 --profile monitor,enrgy", "unknown profile 'enrgy'"},
        {CHECK "--group 4242 --profile $(printf %0256d 0)", "at most 255 letters"},
        {CHECK "--profile monitor", "--profile goes with --group"},
    };

    (void)state;
    assert_null(strstr(run_msrgate(CHECK "--group 4242").out, "profile energy"));
    assert_contains(run_msrgate(CHECK "--group 4242 --profile likwid,energy").out,
                    "profile energy");
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct run run = run_msrgate(bad[i][0]);

        assert_int_equal(run.status, 2);
        assert_contains(run.err, bad[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_perf_stopped_is_cleared_and_only_where_granted),
        cmocka_unit_test(a_plan_needs_counters_if_it_can_start_one_or_reserves),
        cmocka_unit_test(check_shows_the_watchdog_and_reservations),
        cmocka_unit_test(a_group_gets_the_profiles_that_are_named),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
