/* `stat -I` and `-o`, and the figures that follow from the counts, against simulated counters. */
#include "simulation.h"

#include "tests/unit/scratch.h"
#include "tools/stat/workload.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/report.h"

#include <fcntl.h>
#include <math.h>

#define START 100.0 /* on the session's clock */
#define CYCLES 0x3c /* for each unit of sim_run */
#define JOULE 0x4000

static struct session session;
static struct recorder recorder;
static struct cpuset cpus;
static char *written;
static struct json_object *lines;

static int set_up(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor,energy", "0-3");
    sim.writer = ALICE;
    *sim_register(0, 0x606) = 0xa0e03;
    cpus = cpu_list("0");
    recorder = (struct recorder){.cpus = &cpus, .json = true};
    return 0;
}

static void start(const char *events, const char *milliseconds, const char *path)
{
    struct event_list list;

    assert_int_equal(events_parse(events, false, &list), 0);
    if (milliseconds)
        assert_int_equal(recorder_set_period(&recorder, milliseconds), 0);
    assert_int_equal(recorder_open(&recorder, path), 0);
    assert_int_equal(session_open(&session, &sim.pmu, &(struct session_request){&list, cpus}), 0);
    session_start(&session, START);
}

static void run_until(double seconds, uint64_t amount)
{
    sim_run(amount);
    recorder_poll(&recorder, &session, START + seconds);
}

/* Fills `written`, and for JSON `lines`. Returns how many lines there are. */
static size_t read_back(int fd)
{
    size_t size;

    free(written);
    json_object_put(lines);
    lines = json_object_new_array();
    assert_int_equal(file_read_all(fd, 1 << 20, &written, &size), 0);
    close(fd);
    for (const char *line = written; *line; line = strchr(line, '\n') + 1)
        json_object_array_add(lines, json_tokener_parse(line));
    return json_object_array_length(lines);
}

static size_t finish_at(double seconds, int error)
{
    assert_int_equal(session_close(&session, START + seconds), error);
    recorder_finish(&recorder, &session);
    assert_int_equal(recorder_close(&recorder), 0);
    return read_back(open("out", O_RDONLY));
}

static struct json_object *event_at(size_t line, size_t event)
{
    return json_object_array_get_idx(
        json_object_object_get(json_object_array_get_idx(lines, line), "events"), event);
}

static void assert_field(struct json_object *object, const char *key, double expected)
{
    assert_non_null(json_text(object, key));
    if (fabs(json_object_get_double(json_object_object_get(object, key)) - expected) > 1e-9)
        fail_msg("%s is not %g in %s", key, expected, json_object_to_json_string(object));
}

static void assert_interval(size_t line, double elapsed, double seconds, uint64_t cycles)
{
    struct json_object *interval = json_object_array_get_idx(lines, line);

    assert_field(interval, "interval", (double)line + 1);
    assert_field(interval, "elapsed", elapsed);
    assert_field(interval, "seconds", seconds);
    assert_non_null(json_text(interval, "unix_time"));
    assert_field(event_at(line, 0), "count", (double)cycles);
}

static void test_intervals_add_up_to_the_total_across_wraps(void **state)
{
    (void)state;
    *sim_register(0, 0xc1) = (1ULL << sim.pmu.general_width) - 11 * CYCLES;
    *sim_register(0, 0x611) = 0x100000000 - 3 * JOULE;
    start("cycles,energy-pkg", "500", "out");
    *sim_register(0, 0x611) += JOULE;
    run_until(0.5, 10);
    assert_int_equal(read_back(open("out", O_RDONLY)), 1);
    *sim_register(0, 0x611) = 2 * JOULE;
    run_until(1, 20);
    *sim_register(0, 0x611) += JOULE;
    sim_run(3);
    assert_int_equal(finish_at(1.125, 0), 4);
    assert_interval(0, 0.5, 0.5, 10 * CYCLES);
    assert_interval(1, 1, 0.5, 20 * CYCLES);
    assert_interval(2, 1.125, 0.125, 3 * CYCLES);
    assert_field(event_at(0, 1), "watts", 2);
    assert_field(event_at(1, 1), "watts", 8);
    assert_field(event_at(2, 1), "joules", 1);
    assert_null(json_text(json_object_array_get_idx(lines, 3), "interval"));
    assert_field(event_at(3, 0), "count", 33 * CYCLES);
    assert_field(event_at(3, 1), "joules", 6);
}

static void test_a_late_interval_does_not_delay_the_next(void **state)
{
    (void)state;
    start("cycles", "1000", "out");
    run_until(0.25, 1);
    assert_true(recorder_wait(&recorder, &session, START + 0.25) == 0.75);
    assert_true(recorder_wait(&recorder, &session, START + 2) == 0);
    run_until(3.5, 1);
    assert_true(recorder_wait(&recorder, &session, START + 3.5) == 0.5);
    assert_int_equal(finish_at(3.5, 0), 3);
    assert_interval(0, 3.5, 3.5, 2 * CYCLES);
    /* An interval of no length has no rates. */
    assert_interval(1, 3.5, 0, 0);
    assert_null(json_text(event_at(1, 0), "ghz"));
}

/* At 1,024 W the register wraps 14 times in the hour. */
static void test_a_long_interval_loses_no_wrap(void **state)
{
    (void)state;
    start("energy-pkg", "3600000", "out");
    for (double now = 0; now < 3600;) {
        now += recorder_wait(&recorder, &session, START + now);
        *sim_register(0, 0x611) = (uint32_t)(uint64_t)(now * 1024 * JOULE);
        run_until(now, 0);
    }
    assert_int_equal(finish_at(3600, 0), 3);
    assert_field(event_at(0, 0), "watts", 1024);
}

static void test_a_takeover_spoils_one_event_from_its_interval_on(void **state)
{
    (void)state;
    start("cycles,instructions", "1000", "out");
    run_until(1, 1);
    sim_perf_start(0, 0);
    sim_perf_stop(0, 0);
    run_until(2, 1);
    sim_run(1);
    assert_int_equal(finish_at(2.5, -EBUSY), 4);
    assert_interval(0, 1, 1, CYCLES);
    assert_field(event_at(0, 1), "per_cycle", 3.2);
    for (size_t line = 1; line < 4; line++) {
        assert_string_equal(json_text(event_at(line, 0), "state"), "taken-over");
        assert_null(json_text(event_at(line, 0), "count"));
        assert_null(json_text(event_at(line, 0), "ghz"));
        assert_field(event_at(line, 1), "count", line < 3 ? 0xc0 : 3 * 0xc0);
        assert_null(json_text(event_at(line, 1), "per_cycle"));
    }
}

static void test_figures_in_the_totals(void **state)
{
    (void)state;
    cpus = cpu_list("0-1");
    start("cycles,aperf,mperf,branches,branch-misses", NULL, "out");
    session.tsc_ghz = 2;
    *sim_register(0, 0xe8) = 300, *sim_register(1, 0xe7) = 200;
    run_until(1, 100000000);
    assert_int_equal(finish_at(2, 0), 1);
    assert_field(event_at(0, 0), "ghz", 3);
    assert_field(event_at(0, 1), "busy_ghz", 3);
    assert_field(event_at(0, 1), "times_base", 1.5);
    assert_field(event_at(0, 4), "percent", 100.0 * 0xc5 / 0xc4);
}

static void test_counts_of_different_modes_are_not_divided(void **state)
{
    (void)state;
    simulate_grant("monitor-kernel", "0");
    start("instructions:k,instructions:uk,cycles:ku", NULL, "out");
    sim_run(1);
    assert_int_equal(finish_at(1, 0), 1);
    assert_null(json_text(event_at(0, 0), "per_cycle"));
    assert_field(event_at(0, 1), "per_cycle", 3.2);
}

static void test_the_table_of_intervals(void **state)
{
    (void)state;
    recorder.json = false;
    scratch_write("out", "an older result\n");
    start("instructions,cycles", "250", "out");
    run_until(0.25, 10000000);
    finish_at(0.375, 0);
    assert_string_equal(
        written, "   seconds               count  event\n"
                 "     0.250       1,920,000,000  instructions:u        # 3.20 per cycle\n"
                 "     0.250         600,000,000  cycles:u              # 2.40 GHz on average\n"
                 "     0.375                   0  instructions:u\n"
                 "     0.375                   0  cycles:u              # 0.00 GHz on average\n"
                 "\n Counts for everything that ran on CPUs 0:\n\n"
                 "       1,920,000,000  instructions:u        # 3.20 per cycle\n"
                 "         600,000,000  cycles:u              # 1.60 GHz on average\n"
                 "\n            0.375000  seconds\n\n");
}

/* Returns the end to read from. */
static int start_into_pipe(const char *milliseconds)
{
    int ends[2];

    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", ends[1]);
    start("cycles", milliseconds, path);
    recorder.path = "the pipe";
    close(ends[1]);
    return ends[0];
}

static void test_an_interval_grows_while_the_reader_is_behind(void **state)
{
    (void)state;
    int reader = start_into_pipe("1000");
    static char page[4096];

    assert_int_equal(fcntl(reader, F_SETPIPE_SZ, sizeof(page)), sizeof(page));
    assert_int_equal(write(fileno(recorder.stream), page, sizeof(page)), sizeof(page));
    run_until(1, 1);
    assert_int_equal(read(reader, page, sizeof(page)), sizeof(page));
    run_until(2, 1);
    assert_int_equal(recorder_close(&recorder), 0);
    assert_int_equal(read_back(reader), 1);
    assert_interval(0, 2, 2, 2 * CYCLES);
    assert_int_equal(session_close(&session, START + 2), 0);
}

/* Returns the command's status. */
static int measure_script(const char *script, int write_error)
{
    char *argv[] = {"sh", "-c", (char *)script, NULL};
    struct workload workload;

    assert_int_equal(workload_prepare(&workload, argv), 0);
    assert_int_equal(workload_measure(&workload, &session, &recorder), 0);
    recorder_finish(&recorder, &session);
    assert_int_equal(recorder_close(&recorder), write_error);
    assert_int_equal(*sim_register(0, 0x186), 0);
    return workload_finish(&workload);
}

static void test_an_interrupt_leaves_the_last_interval_and_the_totals(void **state)
{
    (void)state;
    /* A shell starts its background jobs with SIGINT ignored. */
    signal(SIGINT, SIG_DFL);
    start("cycles", "10", "out");
    assert_int_equal(
        measure_script("until [ -s out ]; do :; done; kill -INT $PPID; exec sleep 60", 0),
        128 + SIGINT);
    size_t count = read_back(open("out", O_RDONLY));

    assert_true(count >= 3);
    assert_field(json_object_array_get_idx(lines, count - 2), "elapsed", session.seconds);
    assert_field(json_object_array_get_idx(lines, count - 1), "seconds", session.seconds);
    assert_true(session.tsc_ghz > 0);
}

static void test_a_closed_pipe_ends_the_measurement_and_the_command(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    close(start_into_pipe("10"));
    assert_int_equal(measure_script("exec sleep 60", -EPIPE), 128 + SIGPIPE);
}

static void test_a_full_disk_is_reported_once_and_spares_the_command(void **state)
{
    (void)state;
    start("cycles", "10", "/dev/full");
    capture_start();
    int status = measure_script("sleep 0.05; exit 7", -ENOSPC);

    assert_string_equal(capture_end(),
                        "msrgate: cannot write /dev/full: No space left on device\n");
    assert_int_equal(status, 7);
}

static void test_the_command_does_not_inherit_the_file(void **state)
{
    (void)state;
    start("cycles", NULL, "out");
    assert_int_equal(measure_script("has() { ls -l /proc/$1/fd | grep -q \"$(pwd -P)/out$\"; }; "
                                    "has $PPID && ! has $$",
                                    0),
                     0);
}

static void test_bad_intervals_and_files(void **state)
{
    (void)state;
    static const char *const bad[] = {"''", "0",   "9",        "-100",
                                      "1s", "0.5", "86400001", "99999999999999999999"};

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        AUTO_FREE char *arguments = xasprintf("stat -I %s -o made -- touch made", bad[i]);
        struct run run = run_msrgate(arguments);

        assert_int_equal(run.status, 2);
        assert_contains(run.err, "milliseconds from 10 to 86400000");
        assert_int_equal(access("made", F_OK), -1);
    }
    assert_int_equal(recorder_set_period(&recorder, "10"), 0);
    assert_int_equal(recorder_set_period(&recorder, "86400000"), 0);
    assert_int_equal(recorder_open(&recorder, "-"), 0);
    assert_ptr_equal(recorder.stream, stdout);
    assert_int_equal(recorder_open(&recorder, "no/such/folder"), -ENOENT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, simulation_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_intervals_add_up_to_the_total_across_wraps),
        TEST(test_a_late_interval_does_not_delay_the_next),
        TEST(test_a_long_interval_loses_no_wrap),
        TEST(test_a_takeover_spoils_one_event_from_its_interval_on),
        TEST(test_figures_in_the_totals),
        TEST(test_counts_of_different_modes_are_not_divided),
        TEST(test_the_table_of_intervals),
        TEST(test_an_interval_grows_while_the_reader_is_behind),
        TEST(test_an_interrupt_leaves_the_last_interval_and_the_totals),
        TEST(test_a_closed_pipe_ends_the_measurement_and_the_command),
        TEST(test_a_full_disk_is_reported_once_and_spares_the_command),
        TEST(test_the_command_does_not_inherit_the_file),
        TEST(test_bad_intervals_and_files),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
