/* A job and the registers that CPUs share, with the topology that Linux reports. The guest needs
 * one package in which CPUs 0 and 1 are SMT siblings, and CPU 2 is another core. */
#include "harness.h"
#include "ioctl_trace.h"
#include "opener.h"

#define PREFETCH 0x1a4
#define ENERGY_BIAS 0x1b0
#define EVENT_SELECT 0x186

static void assert_write(uint32_t msr, int error)
{
    int node = open_msr_as(MALLORY, 0);

    trace_ioctls();
    assert_fails(ioctl_msr(node, msr, 1), error);
    assert_int_equal(traced_ioctls(msr, 1), !error);
    close(node);
}

static void assert_prefetch_needs_both_threads(const char *options)
{
    load_policy(options, "version: 1\ngrants: [{group: perf, profiles: [monitor]}]\n");
    assert_shell("msrgate grant one --user mallory --profile monitor,power --cpus 0,2 2>/dev/null");
    assert_write(EVENT_SELECT, 0);
    assert_write(PREFETCH, EACCES);
    assert_shell("msrgate grant both --user mallory --profile power --cpus 0-1 2>/dev/null");
    assert_write(PREFETCH, 0);
    assert_write(ENERGY_BIAS, EACCES);
    assert_shell("msrgate revoke one && msrgate revoke both");
}

static void test_a_cores_register_needs_the_whole_core(void **state)
{
    assert_prefetch_needs_both_threads("--cpu GenuineIntel-6-55");
}

/* In QEMU each core has its own L2 cache, so here a module is one core. */
static void test_a_modules_register_needs_all_cpus_of_the_l2_cache(void **state)
{
    assert_prefetch_needs_both_threads("--cpu GenuineIntel-6-AF");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cores_register_needs_the_whole_core),
        cmocka_unit_test(test_a_modules_register_needs_all_cpus_of_the_l2_cache),
    };

    return run_guest_tests(argc, argv, tests);
}
