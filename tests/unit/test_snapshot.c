/* Saving and restoring, by file and for jobs, on a simulated machine. */
#include "scratch.h"
#include "simulation.h"

#include "bpf/claims.h"
#include "policy/source.h"
#include "tools/jobs/job.h"
#include "tools/snapshot/counters.h"
#include "tools/snapshot/text.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

/* Written by the first release. Never change it. */
#define VERSION_1_FILE "tests/fixtures/snapshot-v1.txt"
#define HEADER "msrgate-snapshot 1\nmodel " SKYLAKE "\n"
#define RUNNING 0x410000
#define SETTING 0x20e

static struct snapshot save(void)
{
    const struct cpuset cpu = cpu_list("0");
    struct snapshot snapshot = snapshot_cover(&sim.pmu.plan, &cpu, NULL);

    assert_int_equal(snapshot_read_cpu(&snapshot, &sim.registers, 0), 0);
    snapshot_prune(&snapshot);
    return snapshot;
}

static int restore(struct snapshot *snapshot)
{
    size_t written = 0;
    int error = snapshot_restore_cpu(snapshot, &sim.registers, 0, &written);

    assert_int_equal(written, sim.write_count);
    snapshot_free(snapshot);
    return error;
}

static void set(uint32_t msr, uint64_t value)
{
    *sim_register(0, msr) = value;
}

#define assert_holds(msr, value) assert_int_equal(*sim_register(0, msr), value)

static void test_counters_stop_first_and_start_last(void **state)
{
    (void)state;
    static const struct simulated_write expected[] = {
        {0, 0x186, 0x0100c4},    {0, 0x38d, 0},   {0, 0x1a6, 1},
        {0, 0xc1, 0x1287654321}, {0, 0x309, 5},   {0, 0x4c1, 0x1287654321},
        {0, 0x186, 0x4101b7},    {0, 0x38d, 0x2}, {0, 0x38f, 0x100000001},
    };

    simulate(SKYLAKE, "monitor", "0-3");
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        set(expected[i].msr, expected[i].value);
    struct snapshot snapshot = save();
    set(0x186, RUNNING | 0xc4), set(0xc1, 0), set(0x1a6, 2), set(0x309, 9), set(0x38f, 1);
    assert_int_equal(restore(&snapshot), 0);
    assert_int_equal(sim.write_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(sim.writes[i].msr, expected[i].msr);
        assert_int_equal(sim.writes[i].value, expected[i].value);
    }
    assert_holds(0xc1, 0x1287654321);
}

static void test_only_writable_bits_that_changed_are_written(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    simulate_rule(&(struct plan_rule){.msr = SETTING, .writable = true, .write = 0x00f0});
    simulate_rule(&(struct plan_rule){.msr = SETTING, .writable = true, .write = 0x0f00});
    set(SETTING, 0x1111), set(0x186, RUNNING | 1);
    struct snapshot snapshot = save();
    set(SETTING, 0x2222), set(0xe8, 1);
    assert_int_equal(restore(&snapshot), 0);
    assert_holds(SETTING, 0x2112);
    assert_int_equal(sim.write_count, 1);
}

static void test_the_kernels_counters_are_left_alone(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    struct snapshot snapshot = save();
    set(0x186, 0x53003c), set(0xc1, 7), set(0x1a6, 7);
    set(0x187, 0x4300c0), set(0xc2, 7), set(0x3f1, 0x2);
    set(0x188, RUNNING | 1), set(0x38d, 0x0b2), set(0x30a, 7), set(0x38f, 0x300000007);
    assert_int_equal(restore(&snapshot), 0);
    assert_holds(0x186, 0x53003c), assert_holds(0xc1, 7), assert_holds(0x1a6, 7);
    assert_holds(0x187, 0x4300c0), assert_holds(0xc2, 7), assert_holds(0x30a, 7);
    assert_holds(0x188, 0), assert_holds(0x38d, 0x0b0), assert_holds(0x38f, 0x200000003);
}

static void test_what_perf_has_finished_with_never_restarts(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    set(0x186, 0x53003c), set(0x187, RUNNING | 1);
    struct snapshot snapshot = save();
    assert_int_equal(counters_saved_stopped(&snapshot), 0x70000000d);
    set(0x186, 0x13003c), set(0x187, 0x13003c);
    assert_int_equal(restore(&snapshot), 0);
    assert_holds(0x186, 0x120000);
    assert_holds(0x187, RUNNING | 1);
}

static void test_a_fixed_counter_restarts_without_perfs_interrupt(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    set(0x38d, 0x022);
    struct snapshot snapshot = save();
    /* perf has finished with counters 0 and 2, and is using 1. */
    set(0x38d, 0x8b8);
    assert_int_equal(restore(&snapshot), 0);
    assert_holds(0x38d, 0x8b2);
}

static void test_a_failing_register_stops_nothing(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    sim.faulting_msr = 0x1a7;
    struct snapshot snapshot = save();
    assert_null(snapshot_find(&snapshot, 0, 0x1a7));
    sim.faulting_msr = 0x1a6;
    set(0x189, RUNNING);
    assert_int_equal(restore(&snapshot), -EIO);
    assert_holds(0x189, 0);
}

/* The number of registers, or the error. */
static int parse(const char *text, size_t size)
{
    AUTO(snapshot_file_free) struct snapshot_file file = {.path = "saved"};
    AUTO_FREE char *copy = memcpy(xcalloc(size + 1, 1), text, size);
    int error = snapshot_parse(&file, copy, size, SKYLAKE);

    return error ? error : (int)file.count;
}

static void test_version_1_is_read_and_written(void **state)
{
    (void)state;
    AUTO(snapshot_file_free) struct snapshot_file file = {.path = VERSION_1_FILE};
    const struct cpuset cpus = cpu_list("0-3");
    AUTO_FREE char *text = NULL;
    size_t size;

    simulate(SKYLAKE, "monitor", "0-3");
    assert_int_equal(source_read(file.path, TRUST_ANY_FILE, 4096, &text, &size), 0);
    for (size_t length = 0; length < size - 1; length++)
        assert_int_equal(parse(text, length), BAD_INPUT);

    AUTO_FREE char *original = xstrdup(text);
    AUTO(snapshot_free) struct snapshot snapshot = snapshot_cover(&sim.pmu.plan, &cpus, NULL);
    assert_int_equal(snapshot_parse(&file, text, size, SKYLAKE), 0);
    assert_int_equal(snapshot_fill(&snapshot, &file), 0);
    assert_int_equal(snapshot_find(&snapshot, 1, 0x4c1)->value, 0xabcd87654321);
    AUTO_FREE char *again = snapshot_format(&snapshot, SKYLAKE);
    assert_string_equal(again, original);
}

static void test_files_as_editors_save_them(void **state)
{
    (void)state;
    const char *text = "\xef\xbb\xbfMSRGATE-SNAPSHOT 1\r\n\r\nModel\tgenuineintel-6-55 \r\n"
                       "1 0X38F 0XAB # note\r\n  0\t0x186  0x0\r\nEND 2";

    assert_int_equal(parse(text, strlen(text)), 2);
}

static void test_bad_files(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "msrgate-snapshot 2\nmodel " SKYLAKE "\nend 0\n",
        "msrgate-snapshot 1\nmodel GenuineIntel-6-5\nend 0\n",
        HEADER "0 0x186 0x0\nend 2\n",
        HEADER "0 0x186 0x0\n0 0x186 0x1\nend 2\n",
        HEADER "0 186 0x0\nend 1\n",
        HEADER "0 0x100000186 0x0\nend 1\n",
        HEADER "0 0x186 0x10000000000000000\nend 1\n",
        HEADER "4096 0x186 0x0\nend 1\n",
        HEADER "0 0x186 0x0 0x0\nend 1\n",
        HEADER "end 0\n0 0x186 0x0\n",
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(parse(texts[i], strlen(texts[i])), BAD_INPUT);
    assert_int_equal(parse(HEADER "end 0\n\0x", sizeof(HEADER "end 0\n\0x") - 1), BAD_INPUT);
    assert_int_equal(parse(HEADER "end 0\n", strlen(HEADER "end 0\n")), 0);
}

static void test_a_file_cannot_widen_the_policy(void **state)
{
    (void)state;
    char text[] = HEADER "0 0xc0000082 0x1\n0 0xe8 0x1\n0 0x186 0xffffffffffffffff\nend 3\n";
    AUTO(snapshot_file_free) struct snapshot_file file = {.path = "saved"};

    simulate(SKYLAKE, "monitor", "0-3");
    struct snapshot snapshot = save();
    assert_int_equal(snapshot_parse(&file, text, strlen(text), SKYLAKE), 0);
    assert_int_equal(snapshot_fill(&snapshot, &file), -EACCES);
    assert_int_equal(restore(&snapshot), 0);
    assert_int_equal(sim.write_count, 1);
    assert_int_equal(*sim_register(0, 0x186) & 0xffffffff, 0xffc5ffff);
}

static struct job begin(uint32_t uid, struct job *other, const char *whole_packages)
{
    const struct identity user = {uid, sim.pmu.who.groups, 1};
    const struct job_scope scope = {
        "id", &user, {{[SHARED_BY_PACKAGE] = cpu_list(whole_packages)}}};
    const struct cpuset cpu = cpu_list("0");
    struct job job = {{.uid = uid}, snapshot_cover(&sim.pmu.plan, &cpu, &scope)};

    assert_int_equal(job_capture_cpu(&job, &(struct job_list){other, other != NULL}, 0,
                                     &sim.claims[0], 0, &sim.registers),
                     0);
    return job;
}

/* Returns the counters that are freed. */
static uint64_t end(struct job *job, struct job *other)
{
    const struct job_list others = {other, other != NULL};
    uint64_t freed = job_counters(job, &others, 0, &sim.claims[0]);

    assert_int_equal(job_restore_cpu(job, &others, 0, &sim.claims[0], 0, &sim.registers), 0);
    for (unsigned counter = 0; counter < 64; counter++) {
        if (freed >> counter & 1)
            *owner_of(&sim.claims[0], counter) = 0;
    }
    job_free(job);
    return freed;
}

static void write_as(uint32_t user, uint32_t msr, uint64_t value)
{
    assert_int_equal(sim_write_as(user, 0, msr, value), 0);
}

static void test_a_job_stops_its_own_counters_and_no_others(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    struct job first = begin(ALICE, NULL, "0-3");
    write_as(ALICE, 0x186, RUNNING | 1), write_as(ALICE, 0x38d, 0x002);
    struct job second = begin(BOB, &first, "0-3");
    write_as(BOB, 0x187, RUNNING | 1), write_as(BOB, 0x38d, 0x022), write_as(BOB, 0x188, 0x0100c4);
    write_as(BOB, 0x38f, 0x300000003);
    sim_run(1);

    assert_int_equal(end(&first, &second), 0x100000001);
    assert_holds(0x186, 0), assert_holds(0xc1, 0), assert_holds(0x309, 0);
    assert_holds(0x187, RUNNING | 1), assert_holds(0xc2, 1), assert_holds(0x188, 0x0100c4);
    assert_holds(0x38d, 0x020), assert_holds(0x38f, 0x200000002), assert_holds(0x30a, 0x3c);

    assert_int_equal(end(&second, NULL), 0x200000002);
    for (size_t i = 0; i < sim.cell_count; i++)
        assert_int_equal(sim.cells[i].value, 0);
}

static void test_the_same_users_counters_run_until_the_last_job_ends(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    struct job first = begin(ALICE, NULL, "0-3");
    write_as(ALICE, 0x186, RUNNING | 1), write_as(ALICE, 0x1a6, 1);
    struct job second = begin(ALICE, &first, "0-3");
    assert_int_equal(end(&first, &second), 0);
    assert_int_equal(sim.write_count, 0);
    assert_int_equal(end(&second, NULL), 1);
    assert_holds(0x186, 0), assert_holds(0x1a6, 0);
}

static void test_a_user_without_a_job_is_neither_stopped_nor_restarted(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    write_as(BOB, 0x186, RUNNING | 1);
    struct job job = begin(ALICE, NULL, "0-3");
    write_as(BOB, 0x186, 0), write_as(BOB, 0x187, RUNNING | 0xb7), write_as(BOB, 0x1a6, 1);
    assert_int_equal(end(&job, NULL), 0);
    assert_int_equal(sim.write_count, 0);
}

static void test_package_registers_return_only_with_the_whole_package(void **state)
{
    (void)state;
    simulate(SKYLAKE, "monitor", "0-3");
    simulate_rule(&(struct plan_rule){
        .msr = SETTING, .writable = true, .write = 0xf0, .sharing = SHARED_BY_PACKAGE});
    set(SETTING, 0x11);
    struct job whole = begin(ALICE, NULL, "0-3"), part = begin(BOB, &whole, "1");
    write_as(ALICE, SETTING, 0x20);
    end(&whole, &part);
    assert_holds(SETTING, 0x11);
    set(SETTING, 0x30);
    end(&part, NULL);
    assert_holds(SETTING, 0x30);
}

static void test_overflow_flags_are_never_cleared_by_restoring(void **state)
{
    (void)state;
    simulate(SKYLAKE, "likwid", "0-3");
    set(0x390, 1);
    struct job job = begin(ALICE, NULL, "0-3");

    assert_non_null(snapshot_find(&job.found, 0, 0x390));
    set(0x390, 0);
    end(&job, NULL);
    assert_holds(0x390, 0);
}

static void test_job_ids(void **state)
{
    (void)state;
    static const char *const bad[] = {"",   ".",   "..",  "../x", "a/b",
                                      "-x", "a b", "a\n", "\xe9", "*"};
    char longest[MAX_JOB_ID + 2] = {0};

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(job_check_id(bad[i]), BAD_INPUT);
    assert_int_equal(job_check_id("slurm-12_3+0.b"), 0);
    assert_int_equal(job_check_id(memset(longest, 'x', MAX_JOB_ID)), 0);
    assert_int_equal(job_check_id(memset(longest, 'x', MAX_JOB_ID + 1)), BAD_INPUT);
}

/* Revoking a copy would erase the original's name, so each later command would revoke it again. */
static void test_a_record_counts_only_under_its_own_name(void **state)
{
    (void)state;
    const struct job job = {.terms.id = "first"};
    AUTO(job_list_free) struct job_list list = {0};

    assert_int_equal(job_store("jobs", &job), 0);
    assert_int_equal(link("jobs/first.job", "jobs/copy.job"), 0);
    capture_start();
    int error = job_list_load("jobs", &list);
    const char *said = capture_end();
    assert_int_equal(error, -EINVAL);
    assert_contains(said, "jobs/copy.job is damaged");
    assert_int_equal(list.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIMULATED_TEST(test_counters_stop_first_and_start_last),
        SIMULATED_TEST(test_only_writable_bits_that_changed_are_written),
        SIMULATED_TEST(test_the_kernels_counters_are_left_alone),
        SIMULATED_TEST(test_what_perf_has_finished_with_never_restarts),
        SIMULATED_TEST(test_a_fixed_counter_restarts_without_perfs_interrupt),
        SIMULATED_TEST(test_a_failing_register_stops_nothing),
        SIMULATED_TEST(test_version_1_is_read_and_written),
        SIMULATED_TEST(test_files_as_editors_save_them),
        SIMULATED_TEST(test_bad_files),
        SIMULATED_TEST(test_a_file_cannot_widen_the_policy),
        SIMULATED_TEST(test_a_job_stops_its_own_counters_and_no_others),
        SIMULATED_TEST(test_the_same_users_counters_run_until_the_last_job_ends),
        SIMULATED_TEST(test_a_user_without_a_job_is_neither_stopped_nor_restarted),
        SIMULATED_TEST(test_package_registers_return_only_with_the_whole_package),
        SIMULATED_TEST(test_overflow_flags_are_never_cleared_by_restoring),
        SIMULATED_TEST(test_job_ids),
        cmocka_unit_test_setup_teardown(test_a_record_counts_only_under_its_own_name, scratch_enter,
                                        scratch_leave),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
