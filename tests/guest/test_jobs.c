/* grant, revoke, save, restore and stat on a running gate. Needs --model skylake-sp.
 * The policy gives alice part of SCRATCH, so her jobs must also restore a register that is in no
 * profile. */
#include "counting.h"
#include "harness.h"
#include "ioctl_trace.h"
#include "jobs.h"
#include "opener.h"
#include "stepper.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define SCRATCH 0x20e
#define OTHER_SCRATCH 0x20f
#define SELECT0 0x186
#define SELECT1 0x187
#define COUNT0 0xc1
#define APERF 0xe8
#define PREFETCH 0x1a4
#define ENERGY_BIAS 0x1b0
#define INSTRUCTIONS 0x4100c0
#define CYCLES 0x41003c

/* The CPU refuses values of 0x19a above 0x1f, which this policy allows. */
#define POLICY                                            \
    "version: 1\n"                                        \
    "grants:\n"                                           \
    "  - {user: bob, profiles: [monitor]}\n"              \
    "  - group: perf\n"                                   \
    "    registers:\n"                                    \
    "      - {msr: 0x20e, write: 0xff00, unsafe: true}\n" \
    "      - {msr: 0x19a, write: 0xffffffffffffffff, unsafe: true}\n"

#define REFUSALS "msrgate status --json | grep -o '\"refused\":{[^}]*}'"
#define GRANT(id, user, cpus) "msrgate grant " id " --user " #user " --profile monitor --cpus " cpus

static void stop_counters(void)
{
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        plant(cpu, SELECT0, 0);
        plant(cpu, SELECT1, 0);
    }
}

/* The number after "KEY": in the object of `stat --json` that has this name. */
static double total_of(const char *json, const char *name, const char *key)
{
    assert_mentions(json, name);
    assert_mentions(strstr(json, name), key);
    return strtod(strchr(strstr(strstr(json, name), key), ':') + 1, NULL);
}

static int start(void **state)
{
    static bool loaded;

    if (!loaded) {
        switch_watchdog(false);
        stop_counters();
        load_policy("", POLICY);
        assert_shell("msrgate release --on 0-1 >/dev/null");
    }
    loaded = true;
    plant(0, SCRATCH, 0x1105);
    plant(1, SCRATCH, 0x1105);
    return 0;
}

static void test_a_grant_lasts_until_revoked(void **state)
{
    int node[] = {open_msr_as(ALICE, 0), open_msr_as(ALICE, 1)}, bob = open_msr_as(BOB, 1);
    uint64_t value;

    assert_fails(pread_msr(node[1], APERF, &value), EACCES);
    assert_shell(GRANT("a", alice, "1"));
    assert_fails(pread_msr(node[1], APERF, &value), 0);
    assert_fails(pread_msr(node[0], APERF, &value), EACCES);
    assert_fails(ioctl_msr(node[1], SELECT0, INSTRUCTIONS), 0);
    assert_fails(ioctl_msr(bob, SELECT1, CYCLES), 0);
    assert_written(ioctl_msr(node[0], SCRATCH, 0x2200), 0, SCRATCH, 0x2200);
    assert_written(ioctl_msr(node[1], SCRATCH, 0x2200), 1, SCRATCH, 0x2200);

    assert_shell(GRANT("a", alice, "1") " && msrgate apply >/dev/null");
    assert_says(1, GRANT("a", alice, "0-1"), "on other terms");
    assert_fails(pread_msr(node[1], APERF, &value), 0);
    assert_fails(pread_msr(node[0], APERF, &value), EACCES);
    assert_fails(ioctl_msr(bob, SELECT0, 0), EBUSY);

    assert_shell("msrgate revoke a");
    assert_fails(pread_msr(node[1], APERF, &value), EACCES);
    assert_int_equal(inspect(1, SCRATCH), 0x1105);
    assert_int_equal(inspect(0, SCRATCH), 0x2200);
    assert_int_equal(inspect(1, SELECT0), 0);
    assert_int_equal(inspect(1, SELECT1), CYCLES);
    assert_fails(ioctl_msr(bob, SELECT0, 0), 0);
    assert_shell("msrgate status --json | grep -q bob");
    assert_fails(ioctl_msr(bob, SELECT1, 0), 0);

    plant(1, SCRATCH, 0x3300);
    assert_shell("msrgate revoke a");
    assert_int_equal(inspect(1, SCRATCH), 0x3300);
    assert_no_jobs();
}

static void test_the_last_job_out_restores(void **state)
{
    int node[] = {open_msr_as(ALICE, 0), open_msr_as(ALICE, 1)}, bob = open_msr_as(BOB, 1);

    assert_shell(GRANT("first", alice, "0-1"));
    plant(0, SCRATCH, 0x2200);
    plant(1, SCRATCH, 0x2200);
    assert_shell(GRANT("second", alice, "1"));
    assert_fails(ioctl_msr(node[1], SELECT0, INSTRUCTIONS), 0);

    assert_shell("msrgate revoke first");
    assert_fails(ioctl_msr(node[0], SELECT0, INSTRUCTIONS), EACCES);
    assert_fails(ioctl_msr(bob, SELECT0, 0), EBUSY);
    assert_fails(ioctl_msr(node[1], SELECT0, CYCLES), 0);
    assert_int_equal(inspect(0, SCRATCH), 0x1105);
    assert_int_equal(inspect(1, SCRATCH), 0x2200);
    assert_int_equal(inspect(1, SELECT0), CYCLES);

    assert_shell("msrgate revoke second");
    assert_int_equal(inspect(1, SELECT0), 0);
    assert_fails(ioctl_msr(bob, SELECT0, 0), 0);
    assert_int_equal(inspect(1, SCRATCH), 0x1105);
}

static void test_package_registers_need_the_whole_package(void **state)
{
    uint64_t value;

    assert_says(127, AS(mallory) "rdmsr 0x610", "open: Permission denied");
    assert_shell("msrgate grant part --user mallory --profile power --cpus 0 2>/dev/null");
    int node = open_msr_as(MALLORY, 0);
    assert_written(ioctl_msr(node, PREFETCH, 1), 0, PREFETCH, 1);
    assert_fails(pread_msr(node, ENERGY_BIAS, &value), 0);
    assert_refused(ioctl_msr(node, ENERGY_BIAS, 9), EACCES, 0, ENERGY_BIAS);
    assert_shell("msrgate grant rest --user mallory --profile power --cpus 1 2>/dev/null");
    assert_refused(ioctl_msr(node, ENERGY_BIAS, 9), EACCES, 0, ENERGY_BIAS);
    assert_shell("msrgate grant whole --user mallory --profile power 2>/dev/null");
    assert_written(ioctl_msr(node, ENERGY_BIAS, 9), 0, ENERGY_BIAS, 9);
    assert_shell("msrgate revoke whole && msrgate revoke part && msrgate revoke rest");
    assert_int_equal(inspect(0, PREFETCH), 0);
    assert_int_equal(inspect(0, ENERGY_BIAS), 6);
    assert_says(127, AS(mallory) "rdmsr 0x610", "open: Permission denied");
}

static void test_bad_requests_grant_nothing(void **state)
{
    assert_says(2, GRANT("../x", alice, "0"), "an ID is");
    assert_says(2, GRANT("x", alice, "0-2"), "CPU 2 is not online");
    assert_says(2, GRANT("x", stranger, "0"), "no user");
    assert_says(2, "msrgate grant x --user alice --profile monitor,enrgy", "energy");
    assert_says(1, AS(alice) GRANT("x", alice, "0"), "msrgate: ");
    assert_says(127, AS(alice) "rdmsr 0xe8", "pread: Permission denied");
    assert_no_jobs();
}

static void test_grants_revocations_and_apply_run_together(void **state)
{
    int node[] = {open_msr_as(ALICE, 0), open_msr_as(ALICE, 1)};
    uint64_t value;

    assert_shell(GRANT("old", alice, "0"));
    plant(0, SCRATCH, 0x2200);
    assert_shell("for verb in 'revoke old' 'revoke old' apply "
                 "'grant new --user alice --profile monitor --cpus 1' "
                 "'grant new --user alice --profile monitor --cpus 1'; do "
                 "msrgate $verb >/dev/null & started=\"$started $!\"; done; "
                 "for pid in $started; do wait $pid || exit; done");
    assert_fails(pread_msr(node[0], APERF, &value), EACCES);
    assert_fails(pread_msr(node[1], APERF, &value), 0);
    assert_int_equal(inspect(0, SCRATCH), 0x1105);
    assert_shell("msrgate revoke new");
    assert_no_jobs();
}

/* Kills the command as it is about to rename or unlink a file, or to set an ACL, for the nth time.
 * One of these follows each step that takes effect. False if it finished first. */
static bool kill_before_step(const char *command, unsigned step)
{
    pid_t child = steps_start(command);
    int status;

    for (const char *name; (name = steps_next(child, &status));) {
        if (strstr("rename, unlink, set permissions", name) && !step--)
            kill(child, SIGKILL);
    }
    assert_true(WIFSIGNALED(status) || WEXITSTATUS(status) == 0);
    return WIFSIGNALED(status);
}

static void test_either_can_be_killed_and_run_again(void **state)
{
    int node = open_msr_as(ALICE, 1), bob = open_msr_as(BOB, 1);
    unsigned step = 0;

    for (bool killed = true; killed; step++) {
        killed = kill_before_step("grant k --user alice --profile monitor --cpus 1", step);
        assert_shell(GRANT("k", alice, "1"));
        assert_true(users_see_job("k"));
        assert_fails(ioctl_msr(node, SELECT0, INSTRUCTIONS), 0);
        plant(1, SCRATCH, 0x2200);

        killed |= kill_before_step("revoke k", step);
        if (inspect(1, SCRATCH) != 0x2200)
            assert_fails(ioctl_msr(node, SELECT0, INSTRUCTIONS), EACCES);
        assert_shell("msrgate revoke k");
        assert_false(users_see_job("k"));
        assert_fails(ioctl_msr(node, SELECT0, INSTRUCTIONS), EACCES);
        assert_fails(ioctl_msr(bob, SELECT0, 0), 0);
        assert_int_equal(inspect(1, SCRATCH), 0x1105);
        assert_no_jobs();
    }
    assert_true(step > 2);
}

static void test_a_damaged_record_does_not_keep_access_open(void **state)
{
    int node = open_msr_as(ALICE, 1);
    uint64_t value;

    assert_shell(GRANT("d", alice, "1"));
    write_file("/run/msrgate/jobs/d.job", "msrjob2");
    assert_fails(pread_msr(node, APERF, &value), 0);
    assert_says(1, "msrgate revoke d", "damaged or from a newer msrgate");
    assert_fails(pread_msr(node, APERF, &value), EACCES);
    assert_fails(unlink("/run/msrgate/jobs/d.job"), 0);
}

static void test_save_and_restore(void **state)
{
    int bob = open_msr_as(BOB, 1);

    plant(1, COUNT0, 1234);
    assert_shell("msrgate save /tmp/saved && grep -qx '1 0x20e 0x0000000000001105' /tmp/saved");
    plant(0, SCRATCH, 0x2206);
    assert_fails(ioctl_msr(bob, SELECT0, CYCLES), 0);
    assert_shell("taskset -c 1 loop 1000");

    assert_says(2, "sed '$d' /tmp/saved >/tmp/bad; msrgate restore /tmp/bad", "truncated");
    assert_says(2, "sed s/6-55/6-8F/ /tmp/saved >/tmp/bad; msrgate restore /tmp/bad", "saved on");
    assert_says(2, "cp /tmp/saved /tmp/bad; chown alice /tmp/bad; msrgate restore /tmp/bad",
                "not trusted");
    assert_says(2, "truncate -s 65M /tmp/huge; msrgate restore /tmp/huge", "64 MiB");
    assert_int_equal(inspect(0, SCRATCH), 0x2206);

    assert_says(0, "msrgate status", "general0");
    /* One for SCRATCH. For bob's counter: to stop it, then its count, then its event. */
    assert_says(0, "msrgate restore /tmp/saved", " 4 writes");
    assert_int_equal(inspect(1, SELECT0), 0);
    assert_int_equal(inspect(1, COUNT0), 1234);
    assert_int_equal(inspect(0, SCRATCH), 0x1106);
    assert_null(strstr(shell_output("msrgate status"), "general0"));
}

static void test_restore_goes_on_past_failures(void **state)
{
    plant(0, OTHER_SCRATCH, 0);
    write_file("/tmp/edited", "msrgate-snapshot 1\nmodel GenuineIntel-6-55\n"
                              "0 0x20f 0x1000\n0 0x19a 0x100000000\n1 0x20e 0xffff\nend 3\n");
    const char *output = shell_output("msrgate restore /tmp/edited 2>&1; test $? = 1");

    assert_mentions(output, "/tmp/edited:3: warning: left out");
    assert_mentions(output, "cannot restore 0x19a on CPU 0: Input/output error");
    assert_int_equal(inspect(0, OTHER_SCRATCH), 0);
    assert_int_equal(inspect(1, SCRATCH), 0xff05);
}

static void test_stat_counts_within_the_grant(void **state)
{
    int bob = open_msr_as(BOB, 1);

    assert_says(1, AS(mallory) "msrgate stat -- echo ran", "grants you nothing");
    assert_shell(GRANT("s", alice, "1") " && " REFUSALS " >/tmp/refusals");
    trace_ioctls();
    const char *json =
        shell_output(AS(alice) "msrgate stat --json -e instructions,aperf -- "
                               "sh -c 'taskset -c 1 loop; exit 3' 2>&1; test $? = 3");

    assert_mentions(json, "{\"name\":\"instructions:u\",\"state\":\"counted\",\"cpus\":\"1\",");
    assert_within_percent((uint64_t)total_of(json, "instructions:u", "\"count\""),
                          LOOP_INSTRUCTIONS, 1);
    assert_int_equal(traced_ioctls(SELECT0, INSTRUCTIONS), 1);
    assert_says(1, AS(alice) "msrgate stat -e cycles:k -- true", "does not grant");
    assert_says(1, AS(alice) "msrgate stat -e cycles --cpus 0-1 -- true", "on CPU 0");
    assert_shell(REFUSALS " | cmp /tmp/refusals");

    assert_says(128 + SIGTERM,
                AS(alice) "msrgate stat -- sh -c 'rdmsr -p 1 0x186 && kill $PPID; exec sleep 60'",
                "branch-misses:u");
    for (uint32_t select = SELECT0; select < SELECT0 + 4; select++)
        assert_fails(ioctl_msr(bob, select, 0), 0);
    assert_shell("msrgate revoke s");
    json = shell_output("msrgate stat --json -e cycles:k,energy-pkg -- sleep 1 2>&1");
    assert_true(total_of(json, "cycles:k", "\"count\"") > 0);
    /* The package draws 100 W, for a second and however long the guest is kept waiting. */
    assert_true(total_of(json, "energy-pkg", "\"joules\"") >= 100);
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_grant_lasts_until_revoked),
        TEST(test_the_last_job_out_restores),
        TEST(test_package_registers_need_the_whole_package),
        TEST(test_bad_requests_grant_nothing),
        TEST(test_grants_revocations_and_apply_run_together),
        TEST(test_either_can_be_killed_and_run_again),
        TEST(test_a_damaged_record_does_not_keep_access_open),
        TEST(test_save_and_restore),
        TEST(test_restore_goes_on_past_failures),
        TEST(test_stat_counts_within_the_grant),
    };

    return run_guest_tests(argc, argv, tests);
}
