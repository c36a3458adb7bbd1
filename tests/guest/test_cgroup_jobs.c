/* Temporary grants with a control group, and --read-cpus. Needs --model skylake-sp. */
#include "cgroups.h"
#include "counting.h"
#include "fixture.h"
#include "jobs.h"
#include "scenario.h"

#include "util/cleanup.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#define SELECT0 0x186
#define SELECT1 0x187
#define COUNT0 0xc1
#define FIXED_CONTROL 0x38d
#define ENABLE 0x400000
#define GLOBAL_STATUS 0x38e
#define APERF 0xe8
#define ENERGY 0x611
#define PREFETCH 0x1a4
#define UNKNOWN 0x20e
#define INSTRUCTIONS 0x4100c0
#define CYCLES 0x41003c

#define PROFILES                               \
    "version: 1\nwatchdog: pause\nprofiles:\n" \
    "  own: {registers: [{msr: 0x20e}, {msr: 0x1a4, write: 0xf, unsafe: true}]}\n"
#define GRANT(id, options) \
    "msrgate grant " id " --user alice --cgroup /jobs/" id " --profile monitor " options
#define IN(path) "echo 0 >" HIERARCHY path "/cgroup.procs && "

static int start(void **state)
{
    mount_cgroups();
    use_policy(PROFILES);
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        plant(cpu, SELECT0, 0);
        plant(cpu, SELECT1, 0);
        plant(cpu, FIXED_CONTROL, 0);
    }
    return 0;
}

static int end(void **state)
{
    assert_shell("for job in a b c; do msrgate revoke $job; done");
    assert_no_jobs();
    assert_length(member_at(report("status"), "/0/owners"), 0);
    return 0;
}

static void test_two_jobs_of_one_user_keep_to_their_cpus(void **state)
{
    assert_shell(GRANT("a", "--cpus 0") " && " GRANT("b", "--cpus 1"));
    AUTO_CLOSE int a = open_in("/jobs/a/step_0", ALICE, 0), b = open_in("/jobs/b", ALICE, 1);

    read_allowed(a, APERF);
    read_allowed(b, APERF);
    assert_fails(try_open_in("/jobs/a", ALICE, 1), EACCES);
    assert_says(0, "msrgate log | tail -n 1", "alice in job a test_cgroup_job");
    assert_fails(try_open_in("", ALICE, 0), EACCES);
    const uint64_t generation = number_at(report("status"), "/0/generation");

    assert_shell(GRANT("a", "--cpus 0"));
    assert_int_equal(number_at(report("status"), "/0/generation"), generation);
    assert_says(1, "msrgate grant a --user alice --cgroup /jobs/b --profile monitor --cpus 0",
                "other terms");
    assert_says(0, "msrgate status", "user alice in cgroup /jobs/a: ");
    assert_shell("msrgate apply && msrgate load && msrgate revoke a");
    assert_read_refused(a, APERF, EACCES);
    read_allowed(b, APERF);
}

static void test_each_job_owns_and_loses_its_own_counters(void **state)
{
    plant(0, SELECT0, 0x11);
    plant(0, SELECT1, 0x22);
    assert_shell(GRANT("a", "--cpus 0") " && " GRANT("b", "--cpus 0"));
    AUTO_CLOSE int a = open_in("/jobs/a/step_0", ALICE, 0), b = open_in("/jobs/b", ALICE, 0);
    AUTO_CLOSE int also_a = open_in("/jobs/a/step_1", ALICE, 0);

    assert_written(ioctl_msr(a, SELECT0, INSTRUCTIONS), 0, SELECT0, INSTRUCTIONS);
    assert_written(ioctl_msr(b, SELECT1, INSTRUCTIONS), 0, SELECT1, INSTRUCTIONS);
    /* The second time round, the rule comes from the cache. */
    for (int i = 0; i < 2; i++) {
        assert_refused(ioctl_msr(b, SELECT0, CYCLES), EBUSY, 0, SELECT0);
        assert_written(ioctl_msr(also_a, SELECT0, CYCLES + i), 0, SELECT0, CYCLES + i);
    }
    assert_says(0, "msrgate status",
                "general0: alice in job a\nowner        CPU 0 general1: alice in job b\n");
    assert_says(1, IN("/jobs/b") AS(alice) "msrgate explain write 0x186 0",
                "a job of user alice is using counter 0");
    assert_says(0, IN("/jobs/a") AS(alice) "msrgate explain write 0x186 0", "allowed");

    assert_shell("msrgate revoke a");
    assert_int_equal(inspect(0, SELECT0), 0x11);
    assert_int_equal(inspect(0, SELECT1), INSTRUCTIONS);
    assert_says(0, "msrgate log --json | tail -n 1", "\"job\":\"b\",\"holder_job\":\"a\"");
    assert_written(ioctl_msr(b, SELECT0, CYCLES), 0, SELECT0, CYCLES);
    assert_says(0, IN("/jobs/b") AS(alice) "msrgate release --counter general0",
                "released general0");
    assert_shell("msrgate revoke b");
    assert_int_equal(inspect(0, SELECT0), 0x11);
    assert_int_equal(inspect(0, SELECT1), 0x22);
}

static void test_grants_for_one_group_are_one_owner(void **state)
{
    assert_shell(
        "msrgate grant c --user alice --cgroup /jobs/a --profile energy && " GRANT("a", ""));
    AUTO_CLOSE int fd = open_in("/jobs/a", ALICE, 0);

    plant(0, SELECT0, 0);
    assert_written(ioctl_msr(fd, SELECT0, INSTRUCTIONS), 0, SELECT0, INSTRUCTIONS);
    assert_shell("msrgate revoke c");
    assert_written(ioctl_msr(fd, SELECT0, CYCLES), 0, SELECT0, CYCLES);
    assert_shell("msrgate revoke a");
    assert_int_equal(inspect(0, SELECT0) >> 22 & 1, 0);
}

static void test_counters_from_other_grants_end_with_the_job(void **state)
{
    use_policy(PROFILES "grants: [{user: alice, profiles: [monitor]}]\n");
    assert_shell("msrgate grant a --cgroup /jobs/a --profile energy --cpus 0");
    AUTO_CLOSE int own = open_in("/jobs/a", ALICE, 0), other = open_in("/jobs/a", ALICE, 1);
    AUTO_CLOSE int login = open_in("", ALICE, 1);

    assert_written(ioctl_msr(own, SELECT0, INSTRUCTIONS), 0, SELECT0, INSTRUCTIONS);
    assert_written(ioctl_msr(other, SELECT0, INSTRUCTIONS), 1, SELECT0, INSTRUCTIONS);
    assert_written(ioctl_msr(other, FIXED_CONTROL, 0x2), 1, FIXED_CONTROL, 0x2);
    assert_written(ioctl_msr(login, FIXED_CONTROL, 0x22), 1, FIXED_CONTROL, 0x22);
    assert_written(ioctl_msr(login, SELECT1, CYCLES), 1, SELECT1, CYCLES);
    assert_refused(ioctl_msr(login, SELECT0, 0), EBUSY, 1, SELECT0);
    assert_shell("msrgate revoke a");
    assert_int_equal(inspect(0, SELECT0), INSTRUCTIONS & ~ENABLE);
    assert_int_equal(inspect(1, SELECT0), INSTRUCTIONS & ~ENABLE);
    assert_int_equal(inspect(1, FIXED_CONTROL), 0x20);
    assert_written(ioctl_msr(other, FIXED_CONTROL, 0), 1, FIXED_CONTROL, 0);
    assert_written(ioctl_msr(other, SELECT1, 0), 1, SELECT1, 0);
    plant(0, SELECT0, 0);
}

static void test_a_descriptor_does_not_pass_to_the_next_job(void **state)
{
    assert_shell("msrgate grant a --cgroup /jobs/slot --profile monitor");
    AUTO_CLOSE int kept = open_in("/jobs/slot", ALICE, 0);

    read_allowed(kept, APERF);
    assert_shell("msrgate revoke a && msrgate grant b --cgroup /jobs/slot --profile monitor");
    assert_read_refused(kept, APERF, EACCES);
    assert_refused(ioctl_msr(kept, SELECT0, CYCLES), EACCES, 0, SELECT0);
    AUTO_CLOSE int fresh = open_in("/jobs/slot", BOB, 0);

    read_allowed(fresh, APERF);
}

static void test_a_job_needs_no_user(void **state)
{
    assert_shell("msrgate grant a --cgroup /jobs/a --profile monitor --cpus 0");
    AUTO_CLOSE int fd = open_in("/jobs/a", MALLORY, 0);

    assert_fails(try_open_in("/jobs/b", MALLORY, 0), EACCES);
    assert_written(ioctl_msr(fd, SELECT0, INSTRUCTIONS), 0, SELECT0, INSTRUCTIONS);
    assert_says(0, "msrgate status", "general0: mallory in job a\n");
    assert_says(0, "msrgate grant b --cgroup /user.slice --profile energy",
                "warning: a user could make or enter");
    assert_says(1, "rm /run/msrgate/jobs/a.job && msrgate revoke a", "lost");
    assert_int_equal(inspect(0, SELECT0), 0);
}

static void test_a_takeover_is_logged_for_the_job(void **state)
{
    struct perf_event_attr event = {.size = sizeof(event), .type = PERF_TYPE_RAW, .config = 0xc4};

    assert_shell(GRANT("a", "--cpus 0"));
    AUTO_CLOSE int fd = open_in("/jobs/a", ALICE, 0);

    assert_fails(ioctl_msr(fd, SELECT0, INSTRUCTIONS), 0);
    assert_fails(close((int)syscall(SYS_perf_event_open, &event, -1, 0, -1, 0)), 0);
    assert_says(0, "msrgate log --user alice | tail -n 1", "alice in job a CPU 0: perf took");
}

static void test_reads_elsewhere_leave_out_counters(void **state)
{
    static const uint32_t withheld[] = {SELECT0, COUNT0,        0x4c1, 0x309,  0x38d,
                                        0x38f,   GLOBAL_STATUS, 0x1a6, UNKNOWN};

    assert_shell("msrgate grant a --user alice --cgroup /jobs/a --profile likwid,energy,own --cpus "
                 "1 --read-cpus all --reserve");
    AUTO_CLOSE int own = open_in("/jobs/a", ALICE, 1), other = open_in("/jobs/a", ALICE, 0);

    for (size_t i = 0; i < COUNT_OF(withheld); i++) {
        read_allowed(own, withheld[i]);
        assert_read_refused(other, withheld[i], EACCES);
    }
    read_allowed(other, ENERGY);
    read_allowed(other, APERF);
    read_allowed(other, PREFETCH);
    assert_refused(ioctl_msr(other, PREFETCH, 1), EACCES, 0, PREFETCH);
    assert_written(ioctl_msr(own, PREFETCH, 1), 1, PREFETCH, 1);
    assert_fails(try_open_in("", ALICE, 0), EACCES);
    assert_fields(member_at(report("status"), "/0/grants/0"),
                  "{'cpus':'1','read_cpus':'0','cgroup':'/jobs/a'}");
    assert_string_equal(text_at(report("status"), "/0/reserved"), "1");
    assert_says(0, IN("/jobs/a") AS(alice) "msrgate stat --json -- true", "\"cpus\":\"1\"");
    assert_says(2, GRANT("b", "--read-cpus some"), "--read-cpus takes");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_two_jobs_of_one_user_keep_to_their_cpus, start, end),
        cmocka_unit_test_setup_teardown(test_each_job_owns_and_loses_its_own_counters, start, end),
        cmocka_unit_test_setup_teardown(test_grants_for_one_group_are_one_owner, start, end),
        cmocka_unit_test_setup_teardown(test_a_descriptor_does_not_pass_to_the_next_job, start,
                                        end),
        cmocka_unit_test_setup_teardown(test_counters_from_other_grants_end_with_the_job, start,
                                        end),
        cmocka_unit_test_setup_teardown(test_a_job_needs_no_user, start, end),
        cmocka_unit_test_setup_teardown(test_a_takeover_is_logged_for_the_job, start, end),
        cmocka_unit_test_setup_teardown(test_reads_elsewhere_leave_out_counters, start, end),
    };

    return run_guest_tests(argc, argv, tests);
}
