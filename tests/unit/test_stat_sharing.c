/* `stat` and `release` beside perf, the watchdog and other tools, against simulated counters. */
#include "simulation.h"

#include "report/obstacles.h"
#include "tools/stat/output.h"
#include "util/ask.h"

#include <string.h>

#define BRANCHES 0x4100c4
#define FIXED1 (1ULL << (FIRST_FIXED_COUNTER + 1))

static struct session session;

static int open_as(uint32_t user, const char *events)
{
    struct event_list list;
    const struct session_request request = {.events = &list, .cpus = cpu_list("0")};

    sim.writer = user;
    assert_int_equal(events_parse(events, sim.pmu.amd, &list), 0);
    int error = session_open(&session, &sim.pmu, &request);
    session_start(&session, 0);
    return error;
}

static int set_up(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0");
    *sim_register(0, 0x38f) = 0x70000000f;
    return 0;
}

static void assert_taken_over(size_t index, unsigned obstacles)
{
    assert_int_equal(session.totals[index].state, TOTAL_TAKEN_OVER);
    assert_int_equal(session.totals[index].obstacles, obstacles);
}

static void test_only_the_total_that_perf_spoiled_is_withheld(void **state)
{
    (void)state;
    const struct cpuset cpus = cpu_list("0");

    sim.perf[0].takeovers = ANSWER_LIMIT - 1;
    assert_int_equal(open_as(ALICE, "branches,branch-misses"), 0);
    sim_perf_start(0, 0);
    sim_perf_stop(0, 0);
    sim_run(2);
    assert_int_equal(session_close(&session, 1), -EBUSY);
    struct json_object *json = session_json(&session, &cpus);
    assert_string_equal(
        json_object_to_json_string_ext(json_object_object_get(json, "events"), 0),
        "[{\"name\":\"branches:u\",\"state\":\"taken-over\",\"cpu\":0,\"causes\":[\"perf-"
        "takeover\"]},"
        "{\"name\":\"branch-misses:u\",\"state\":\"counted\",\"cpus\":\"0\",\"count\":394}]");
    json_object_put(json);
    assert_int_equal(*sim_register(0, 0x186), 0x13003c);
}

static void test_a_zeroed_count_is_noticed_and_the_counter_given_back(void **state)
{
    (void)state;
    assert_int_equal(open_as(ALICE, "branches"), 0);
    sim.perf[0].disturbed = 1;
    sim.perf[0].takeovers++;
    assert_int_equal(session_close(&session, 1), -EBUSY);
    assert_taken_over(0, OBSTACLE_TAKEOVER);
    assert_int_equal(*sim_register(0, 0x186), 0);
}

static void test_a_takeover_is_not_hidden_by_the_users_next_tool(void **state)
{
    (void)state;
    assert_int_equal(open_as(ALICE, "branches"), 0);
    sim_perf_start(0, 0);
    sim_perf_stop(0, 0);
    assert_int_equal(sim_write_as(ALICE, 0, 0x186, BRANCHES), 0);
    assert_int_equal(session_close(&session, 1), -EBUSY);
    assert_taken_over(0, OBSTACLE_TAKEOVER);
}

static void test_a_counter_of_perfs_that_looks_idle_is_left_alone(void **state)
{
    (void)state;
    assert_int_equal(open_as(ALICE, "branches"), 0);
    sim_perf_start(0, 0);
    *sim_register(0, 0x186) = 0x13003c;
    sim.write_count = 0;
    assert_int_equal(session_close(&session, 1), -EBUSY);
    assert_int_equal(sim.write_count, 0);

    assert_int_equal(open_as(ALICE, "branches"), 0);
    assert_int_equal(*sim_register(0, 0x187), BRANCHES);
    assert_int_equal(session_close(&session, 1), 0);
    assert_int_equal(*sim_register(0, 0x186), 0x13003c);
}

static void test_a_counter_paused_by_the_global_control_is_noticed(void **state)
{
    (void)state;
    assert_int_equal(open_as(ALICE, "branches"), 0);
    assert_int_equal(sim_write_as(ALICE, 0, 0x38f, 0), 0);
    assert_int_equal(session_close(&session, 1), -EBUSY);
    assert_taken_over(0, 0);
    assert_int_equal(sim.claims[0].general[0], 0);
}

static void test_root_sees_what_perf_leaves_in_the_select(void **state)
{
    (void)state;
    assert_int_equal(open_as(ROOT, "branches"), 0);
    sim_perf_start(0, 0);
    sim_perf_stop(0, 0);
    assert_int_equal(session_close(&session, 1), -EBUSY);
    assert_taken_over(0, 0);
}

static void test_the_holders_of_busy_counters_are_told_apart(void **state)
{
    (void)state;
    sim.perf[0].active = sim.perf[0].watchdogs = FIXED1;
    assert_int_equal(open_as(ALICE, "ref-cycles"), -EBUSY);
    assert_int_equal(session_obstacles(&session), OBSTACLE_WATCHDOG);

    sim_perf_start(0, 0);
    assert_int_equal(sim_write_as(BOB, 0, 0x187, BRANCHES), 0);
    assert_int_equal(sim_write_as(BOB, 0, 0x188, BRANCHES), 0);
    assert_int_equal(open_as(ALICE, "branches,branch-misses"), -EBUSY);
    assert_int_equal(session_obstacles(&session), OBSTACLE_PERF | OBSTACLE_OTHER_USER);
    assert_int_equal(sim_write_as(ALICE, 0, 0x189, BRANCHES), 0);
    assert_int_equal(open_as(ALICE, "branches"), -EBUSY);
    assert_true(session_obstacles(&session) & OBSTACLE_OWN_COUNTERS);
}

static void test_a_write_that_the_driver_refuses_leaves_no_claim(void **state)
{
    (void)state;
    sim.writes_off = true;
    assert_int_equal(open_as(ALICE, "cycles"), -EPERM);
    assert_int_equal(session.totals[0].state, TOTAL_WRITES_REFUSED);
    assert_int_equal(sim.claims[0].general[0], 0);
}

static void test_stopping_touches_one_counter(void **state)
{
    (void)state;
    assert_int_equal(sim_write_as(BOB, 0, 0x38d, 0x002), 0);
    assert_int_equal(sim_write_as(ALICE, 0, 0x38d, 0x222), 0);
    sim.writer = ALICE;
    assert_int_equal(counter_stop(&sim.pmu, 0, FIRST_FIXED_COUNTER + 1), 0);
    assert_int_equal(counter_stop(&sim.pmu, 0, FIRST_FIXED_COUNTER), -EBUSY);
    assert_int_equal(*sim_register(0, 0x38d), 0x202);
    assert_int_equal(*sim_register(0, 0x38f), 0x70000000f);
    assert_int_equal(counter_stop(&sim.pmu, 1, 0), -EACCES);
}

#define SHARING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, simulation_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARING_TEST(test_only_the_total_that_perf_spoiled_is_withheld),
        SHARING_TEST(test_a_zeroed_count_is_noticed_and_the_counter_given_back),
        SHARING_TEST(test_a_takeover_is_not_hidden_by_the_users_next_tool),
        SHARING_TEST(test_a_counter_of_perfs_that_looks_idle_is_left_alone),
        SHARING_TEST(test_a_counter_paused_by_the_global_control_is_noticed),
        SHARING_TEST(test_root_sees_what_perf_leaves_in_the_select),
        SHARING_TEST(test_the_holders_of_busy_counters_are_told_apart),
        SHARING_TEST(test_a_write_that_the_driver_refuses_leaves_no_claim),
        SHARING_TEST(test_stopping_touches_one_counter),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
