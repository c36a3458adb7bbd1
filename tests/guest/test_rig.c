/* The other tests mean something only if the guest and the harness behave like this. */
#include "harness.h"

#include <sys/wait.h>

static void test_scratch_registers_hold_64_bits_for_each_cpu(void **state)
{
    for (uint32_t msr = 0x202; msr <= 0x20f; msr++) {
        plant(0, msr, UINT64_MAX);
        plant(1, msr, msr);
        assert_int_equal(inspect(0, msr), UINT64_MAX);
        assert_int_equal(inspect(1, msr), msr);
    }
}

static void report_identity(void)
{
    assert_true(group_member(PERF_GID));
    assert_shell("grep -q 'CapPrm:.0*$' /proc/%d/status", getpid());
    *(uid_t *)shared = geteuid();
    plant(1, 0x20e, 7);
}

static void test_a_body_runs_without_privilege(void **state)
{
    run_as(ALICE, report_identity);
    assert_int_equal(*(uid_t *)shared, ALICE);
    assert_int_equal(inspect(1, 0x20e), 7);
}

static void fail_in_silence(void)
{
    close(STDERR_FILENO);
    assert_fails(getpid(), EACCES);
}

static void test_a_failed_assertion_ends_a_body(void **state)
{
    int status;

    waitpid(start_as(ALICE, fail_in_silence), &status, 0);
    assert_true(WIFSIGNALED(status));
}

static void test_the_tracepoint_shows_dropped_writes(void **state)
{
    trace_writes(0x186);
    plant(1, 0x186, 0x4100c0);
    assert_int_equal(traced_writes(0x186, 0x4100c0), 1);
    assert_int_equal(traced_writes(0x186, 0x4100c), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scratch_registers_hold_64_bits_for_each_cpu),
        cmocka_unit_test(test_a_body_runs_without_privilege),
        cmocka_unit_test(test_a_failed_assertion_ends_a_body),
        cmocka_unit_test(test_the_tracepoint_shows_dropped_writes),
    };

    return run_guest_tests(argc, argv, tests);
}
