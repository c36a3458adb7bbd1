/* `stat`'s arithmetic and its manners, against simulated counters. */
#include "simulation.h"

#include "tests/unit/plans.h"
#include "tools/stat/output.h"
#include "tools/stat/workload.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

#define RUNNING 0x410000
#define ALL_ENABLED 0x70000000f

static struct session session;

static int open_session(const char *events, const char *cpus)
{
    struct event_list list;
    const struct session_request request = {&list, cpu_list(cpus ? cpus : "0-3"), cpus};

    sim.writer = ALICE;
    assert_int_equal(events_parse(events, sim.pmu.amd, &list), 0);
    return session_open(&session, &sim.pmu, &request);
}

static void start_session(const char *events, const char *cpus)
{
    assert_int_equal(open_session(events, cpus), 0);
    session_start(&session, 0);
}

static void run_and_close(uint64_t amount)
{
    sim_run(amount);
    assert_int_equal(session_close(&session, 1), 0);
}

static void assert_nothing_claimed(void)
{
    for (unsigned cpu = 0; cpu < SIMULATED_CPUS; cpu++) {
        for (unsigned i = 0; i < GENERAL_COUNTERS; i++)
            assert_int_not_equal(sim.claims[cpu].general[i], ALICE + 1);
        for (unsigned i = 0; i < FIXED_COUNTERS; i++)
            assert_int_not_equal(sim.claims[cpu].fixed[i], ALICE + 1);
    }
}

static void test_counts_and_puts_everything_back(void **state)
{
    (void)state;
    static const struct simulated_write before[] = {
        {1, 0x186, 0x0100aa}, {1, 0x187, 0}, {1, 0xc1, 0xabcd12345678}, {1, 0xc2, 0},
        {1, 0x30b, 77},       {1, 0x38d, 0}, {1, 0x38f, 0x4},           {0, 0x38f, ALL_ENABLED},
    };

    simulate(SKYLAKE, "monitor", "0-3");
    for (size_t i = 0; i < COUNT_OF(before); i++)
        *sim_register(before[i].cpu, before[i].msr) = before[i].value;
    start_session("instructions,R01C2,ref-cycles", "0-1");
    assert_int_equal(*sim_register(1, 0x186), 0x4101c2);
    assert_int_equal(*sim_register(1, 0x38d), 0x200);
    run_and_close(1000);
    assert_int_equal(session.totals[0].count, 2 * 1000 * 0xc0);
    assert_int_equal(session.totals[1].count, 2 * 1000 * 0xc2);
    assert_int_equal(session.totals[2].count, 2 * 1000);
    assert_false(session.inert);
    for (size_t i = 0; i < COUNT_OF(before); i++)
        assert_int_equal(*sim_register(before[i].cpu, before[i].msr), before[i].value);
    assert_nothing_claimed();
}

static void test_amd_has_its_own_codes_and_global_control(void **state)
{
    (void)state;
    simulate(ZEN3, "monitor-kernel", "0-3");
    start_session("cycles:uk,branches:k,r1000000c7", "2");
    assert_int_equal(*sim_register(2, 0xc0010200), 0x430076);
    assert_int_equal(*sim_register(2, 0xc0010202), 0x4200c2);
    assert_int_equal(*sim_register(2, 0xc0010204), 0x1004100c7);
    run_and_close(5);
    assert_int_equal(session.totals[0].count, 5 * 0x76);
    assert_int_equal(open_session("ref-cycles", "2"), -EOPNOTSUPP);

    simulate(ZEN4, "monitor", "0-3");
    start_session("cycles", "2");
    run_and_close(5);
    assert_int_equal(session.totals[0].count, 5 * 0x76);
    assert_int_equal(*sim_register(2, 0xc0000301), 0);
}

/* At 2^37 events a second, polled as often as the session asks. */
static void test_no_wrap_is_lost_at_any_width(void **state)
{
    (void)state;
    for (unsigned width = 24; width <= 64; width++) {
        uint64_t expected = 0;

        simulate(SKYLAKE, "monitor", "0");
        sim.pmu.general_width = width;
        sim.pmu.fixed_width = 88 - width;
        *sim_register(0, 0xc1) = UINT64_MAX >> (64 - width);
        *sim_register(0, 0x30b) = UINT64_MAX >> (width - 24);
        start_session("r01,ref-cycles", "0");
        double interval = session_interval(&session);
        for (unsigned poll = 1; poll <= 100; poll++) {
            sim_run((uint64_t)ldexp(interval, 37));
            expected += (uint64_t)ldexp(interval, 37);
            session_poll(&session, poll * interval);
        }
        assert_int_equal(session_close(&session, 100 * interval), 0);
        assert_int_equal(session.totals[0].count, expected);
        assert_int_equal(session.totals[1].count, expected);
    }
}

/* 1,024 W in each of two packages, for twenty minutes. */
static void assert_energy(const char *model, const char *event, uint32_t msr, double unit)
{
    double now = 0;

    simulate(model, "energy", "0-3");
    for (unsigned cpu = 0; cpu < SIMULATED_CPUS; cpu++) {
        *sim_register(cpu, 0x606) = *sim_register(cpu, 0xc0010299) = 0xa0e03;
        *sim_register(cpu, msr) = 0xfffffff0;
    }
    start_session(event, NULL);
    while (now < 1200) {
        now += session_interval(&session);
        for (unsigned cpu = 0; cpu < SIMULATED_CPUS; cpu++)
            *sim_register(cpu, msr) = (uint32_t)(0xfffffff0 + (uint64_t)(now * 1024 / unit));
        session_poll(&session, now);
    }
    assert_int_equal(session_close(&session, now), 0);
    assert_true(fabs(session.totals[0].joules - 2 * 1024 * now) < 0.01);
    assert_int_equal(sim.write_count, 0);
}

static void test_energy_wraps_at_32_bits_and_counts_once_a_package(void **state)
{
    (void)state;
    assert_energy(SKYLAKE, "energy-pkg", 0x611, 0x1p-14);
    assert_energy(SKYLAKE, "energy-ram", 0x619, 0x1p-16);
    assert_energy(ZEN3, "energy-pkg", 0xc001029b, 0x1p-14);
    assert_energy(ZEN3, "energy-cores", 0xc001029a, 0x1p-14);
}

static void test_clocks_are_only_read(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    *sim_register(3, 0xe8) = UINT64_MAX - 1;
    start_session("aperf,mperf", NULL);
    *sim_register(3, 0xe8) = 1ULL << 50;
    run_and_close(0);
    assert_int_equal(session.totals[0].count, (1ULL << 50) + 2);
    assert_int_equal(sim.write_count, 0);
}

static void test_a_pause_longer_than_a_lap_is_admitted(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0");
    start_session("cycles,aperf", "0");
    assert_int_equal(session_close(&session, 3600), -ETIME);
    assert_int_equal(session.totals[0].state, TOTAL_WRAPS_MISSED);
    assert_int_equal(session.totals[1].state, TOTAL_COUNTED);
    assert_nothing_claimed();
}

static void test_takes_only_idle_counters(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    *sim_register(0, 0x38f) = 0x7;
    *sim_register(0, 0x186) = 0x53003c; /* the kernel's */
    assert_int_equal(sim_write_as(BOB, 0, 0x187, RUNNING | 1), 0);
    assert_int_equal(sim_write_as(ALICE, 0, 0x188, RUNNING | 1), 0); /* her other tool's */
    start_session("cycles,branches", "0");
    assert_int_equal(*sim_register(0, 0x189), RUNNING | 0xc4);
    assert_int_equal(*sim_register(0, 0x38d), 0x020);
    run_and_close(3);
    assert_int_equal(session.totals[0].count, 3 * 0x3c);
    for (size_t i = 0; i < sim.write_count; i++)
        assert_not_in_range(sim.writes[i].msr, 0x186, 0x188);
}

static void test_without_a_counter_nothing_stays_borrowed(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    *sim_register(3, 0x38f) = ALL_ENABLED;
    for (uint32_t select = 0x186; select < 0x189; select++)
        assert_int_equal(sim_write_as(BOB, 3, select, RUNNING | 1), 0);
    assert_int_equal(open_session("branches,branch-misses", NULL), -EBUSY);
    assert_int_equal(*sim_register(0, 0x186), 0);
    assert_nothing_claimed();

    *sim_register(3, 0x38d) = 0x0b0; /* the NMI watchdog's */
    start_session(NULL, NULL);
    assert_int_equal(session.totals[0].state, TOTAL_BUSY);
    assert_int_equal(session.totals[2].state, TOTAL_COUNTED);
    assert_int_equal(session.totals[3].faulty_cpu, 3);
    assert_int_equal(*sim_register(0, 0x187), 0);
    run_and_close(1);
    assert_nothing_claimed();
}

static void bob_starts_counter_0(void)
{
    assert_int_equal(sim_write_as(BOB, 0, 0x186, RUNNING | 1), 0);
    assert_int_equal(sim_write_as(BOB, 0, 0x38f, 0x1), 0);
}

static void bob_starts_fixed_0(void)
{
    uint64_t alices = sim.claims[0].fixed[2] ? 1ULL << 34 : 0;

    assert_int_equal(sim_write_as(BOB, 0, 0x38d, *sim_register(0, 0x38d) | 0x2), 0);
    assert_int_equal(sim_write_as(BOB, 0, 0x38f, 1ULL << 32 | alices), 0);
}

static void test_a_lost_race_moves_on_or_tries_again(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0");
    sim.race_msr = 0x186, sim.race = bob_starts_counter_0;
    start_session("branches", "0");
    assert_int_equal(*sim_register(0, 0x187), RUNNING | 0xc4);
    run_and_close(1);
    assert_int_equal(*sim_register(0, 0x186), RUNNING | 1);

    for (uint32_t msr = 0x38d; msr <= 0x38f; msr += 2) {
        simulate(SKYLAKE, "monitor", "0");
        sim.race_msr = msr, sim.race = bob_starts_fixed_0;
        start_session("ref-cycles", "0");
        run_and_close(9);
        assert_int_equal(session.totals[0].count, 9);
        assert_int_equal(*sim_register(0, 0x309), 9 * 0xc0);
        assert_int_equal(*sim_register(0, 0x38d), 0x002);
        assert_int_equal(*sim_register(0, 0x38f), 1ULL << 32);
    }
}

static void test_a_counter_that_perf_takes_is_reported_and_left(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0");
    start_session("branches", "0");
    *sim_register(0, 0x186) = 0x53003c;
    sim.write_count = 0;
    assert_int_equal(session_close(&session, 1), -EBUSY);
    assert_int_equal(session.totals[0].state, TOTAL_TAKEN_OVER);
    assert_int_equal(sim.write_count, 0);
}

static void test_perfs_leftover_interrupt_bit_is_dropped(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0");
    *sim_register(0, 0x186) = 0x13003c;
    start_session("branches", "0");
    assert_int_equal(*sim_register(0, 0x186), RUNNING | 0xc4);
    run_and_close(1);
    assert_int_equal(*sim_register(0, 0x186), 0x01003c);
}

/* As an allowlist grants them. */
static void test_kept_bits_stay_but_start_no_interrupts(void **state)
{
    (void)state;
    simulate(SKYLAKE, "energy", "0");
    *sim_register(0, 0x186) = 1 << 20, *sim_register(0, 0x187) = 1 << 21;
    for (uint8_t i = 0; i < 2; i++) {
        add_kept(&sim.pmu.plan, (struct plan_kept){*sim_register(0, 0x186 + i), 0x186 + i, 0});
        simulate_rule(&(struct plan_rule){.msr = 0xc1 + i, .role = ROLE_COUNT, .counter = i});
        simulate_rule(&(struct plan_rule){.msr = 0x186 + i,
                                          .writable = true,
                                          .write = 0x41ffff,
                                          .keep = true,
                                          .role = ROLE_SELECT,
                                          .counter = i});
    }
    start_session("branches", "0");
    assert_int_equal(*sim_register(0, 0x186), 1 << 20);
    assert_int_equal(*sim_register(0, 0x187), 1 << 21 | RUNNING | 0xc4);
    run_and_close(1);
    assert_int_equal(*sim_register(0, 0x187), 1 << 21);
}

static void test_asks_for_nothing_that_is_not_granted(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "1");
    assert_int_equal(open_session("cycles:k", NULL), -EACCES);
    assert_int_equal(open_session("energy-pkg", NULL), -EACCES);
    assert_int_equal(open_session("cycles", "0-1"), -EACCES);
    assert_nothing_claimed();
    sim.pmu.missing_events = 0x40;
    assert_int_equal(open_session("branch-misses", NULL), -EOPNOTSUPP);
    sim.faulting_msr = 0xe8;
    assert_int_equal(open_session("aperf", NULL), -EIO);
}

/* As in most virtual machines. A profile then has no counter, but a site's own rules may. */
static void test_a_cpu_without_counters_is_named_as_the_cause(void **state)
{
    (void)state;
    static const char *const profiles[] = {"energy", "monitor"};

    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        simulate(SKYLAKE, profiles[i], "0");
        sim.pmu.no_counters = true;
        sim.pmu.general_width = sim.pmu.fixed_width = 0;
        assert_int_equal(open_session("cycles", NULL), -EOPNOTSUPP);
        assert_int_equal(session.totals[0].state, TOTAL_NO_COUNTERS);
        assert_int_equal(sim.write_count, 0);
    }
    assert_int_equal(open_session("energy-pkg", NULL), -EACCES);
    start_session("aperf", NULL);
    run_and_close(0);
}

static void test_table_and_json(void **state)
{
    (void)state;
    const struct cpuset cpus = cpu_list("0-3");

    simulate(SKYLAKE, "monitor", "1");
    simulate_grant("energy", "0-3");
    *sim_register(0, 0x606) = 0xa0e03;
    start_session("instructions,cycles,energy-pkg", NULL);
    *sim_register(0, 0x611) = 5 << 13;
    run_and_close(25000000);
    AUTO_FREE char *table = session_table(&session, &cpus);
    assert_string_equal(
        table, "\n Counts for everything that ran on CPUs 0-3:\n\n"
               "       4,800,000,000  instructions:u        # 3.20 per cycle  (CPUs 1)\n"
               "       1,500,000,000  cycles:u              # 1.50 GHz on average  (CPUs 1)\n"
               "              2.50 J  energy-pkg            # 2.50 W\n"
               "\n            1.000000  seconds\n\n");
    struct json_object *json = session_json(&session, &cpus);
    assert_string_equal(
        json_object_to_json_string_ext(json, JSON_C_TO_STRING_PLAIN),
        "{\"cpus\":\"0-3\",\"seconds\":1.0,\"events\":["
        "{\"name\":\"instructions:u\",\"state\":\"counted\",\"cpus\":\"1\",\"count\":4800000000,"
        "\"per_cycle\":3.2000000000000002},"
        "{\"name\":\"cycles:u\",\"state\":\"counted\",\"cpus\":\"1\",\"count\":1500000000,"
        "\"ghz\":1.5},"
        "{\"name\":\"energy-pkg\",\"state\":\"counted\",\"cpus\":\"0-3\",\"joules\":2.5,"
        "\"watts\":2.5}]}");
    json_object_put(json);
}

static void test_bad_event_lists(void **state)
{
    (void)state;
    static const char *const lists[] = {
        "",        "cycles,", "cyclse",  "r",        "rxyz",    "r0",
        "r1000c0", "r4000c0", "cycles:", "cycles:p", "aperf:u", "r10000000000000000",
    };
    struct event_list list;
    AUTO_FREE char *many = xstrdup("aperf");

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_int_equal(events_parse(lists[i], false, &list), BAD_INPUT);
    for (unsigned count = 1; count <= MAX_EVENTS + 1; count++) {
        char *more = xasprintf("%s,aperf", many);

        assert_int_equal(events_parse(many, false, &list), count > MAX_EVENTS ? BAD_INPUT : 0);
        free(many);
        many = more;
    }
}

/* Returns the command's status. */
static int measure_script(const char *script)
{
    char *argv[] = {"sh", "-c", (char *)script, NULL};
    struct workload workload;

    simulate(SKYLAKE, "monitor", "0");
    assert_int_equal(workload_prepare(&workload, argv), 0);
    assert_int_equal(open_session("cycles,ref-cycles", "0"), 0);
    assert_int_equal(workload_measure(&workload, &session, &(struct recorder){0}), 0);
    assert_int_equal(*sim_register(0, 0x186) | *sim_register(0, 0x38d), 0);
    assert_nothing_claimed();
    return workload_finish(&workload);
}

static void test_signals_put_the_counters_back_and_reach_the_command(void **state)
{
    (void)state;
    assert_int_equal(measure_script("exit 7"), 7);
    assert_int_equal(measure_script("kill -KILL $$"), 128 + SIGKILL);
    assert_int_equal(measure_script("kill -TERM $PPID; exec sleep 60"), 128 + SIGTERM);
    assert_int_equal(measure_script("kill -USR1 $PPID; exec sleep 60"), 128 + SIGUSR1);
    assert_int_equal(measure_script("trap '' TERM; kill -TERM $PPID; sleep 0.1; exit 4"), 4);
    assert_int_equal(measure_script("kill -WINCH $PPID; sleep 0.1"), 0);
    assert_true(session.seconds >= 0.1);
}

static void test_the_command_does_not_run_without_counters(void **state)
{
    (void)state;
    char *argv[] = {"sh", "-c", "exit 7", NULL};
    struct workload workload;

    assert_int_equal(workload_prepare(&workload, argv), 0);
    assert_int_equal(workload_finish(&workload), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED_TEST(test_counts_and_puts_everything_back),
        SIMULATED_TEST(test_amd_has_its_own_codes_and_global_control),
        SIMULATED_TEST(test_no_wrap_is_lost_at_any_width),
        SIMULATED_TEST(test_energy_wraps_at_32_bits_and_counts_once_a_package),
        SIMULATED_TEST(test_clocks_are_only_read),
        SIMULATED_TEST(test_a_pause_longer_than_a_lap_is_admitted),
        SIMULATED_TEST(test_takes_only_idle_counters),
        SIMULATED_TEST(test_without_a_counter_nothing_stays_borrowed),
        SIMULATED_TEST(test_a_lost_race_moves_on_or_tries_again),
        SIMULATED_TEST(test_a_counter_that_perf_takes_is_reported_and_left),
        SIMULATED_TEST(test_perfs_leftover_interrupt_bit_is_dropped),
        SIMULATED_TEST(test_kept_bits_stay_but_start_no_interrupts),
        SIMULATED_TEST(test_asks_for_nothing_that_is_not_granted),
        SIMULATED_TEST(test_a_cpu_without_counters_is_named_as_the_cause),
        SIMULATED_TEST(test_table_and_json),
        SIMULATED_TEST(test_bad_event_lists),
        SIMULATED_TEST(test_signals_put_the_counters_back_and_reach_the_command),
        SIMULATED_TEST(test_the_command_does_not_run_without_counters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
