/* The rig's model of a CPU, register by register, as root and with no gate. Needs the boot in
 * tests/suites/full/rig: skylake-sp, where CPUs 0 and 1 are one core, CPU 2 is another, and CPU 4
 * is in a second package. */
#include "counting.h"
#include "harness.h"

#include <signal.h>
#include <sys/wait.h>
#include <x86intrin.h>

enum {
    COUNT0 = 0xc1,
    WIDE_COUNT0 = 0x4c1,
    SELECT0 = 0x186,
    FIXED_COUNT0 = 0x309,
    FIXED_CONTROL = 0x38d,
    STATUS = 0x38e,
    GLOBAL_CONTROL = 0x38f,
    STATUS_CLEAR = 0x390,
    STATUS_SET = 0x391,
    IN_USE = 0x392,
    PREFETCH = 0x1a4,
    POWER_UNIT = 0x606,
    POWER_LIMIT = 0x610,
    PACKAGE_ENERGY = 0x611,
    MEMORY_ENERGY = 0x619,

    INSTRUCTIONS = 0x4100c0,
    BRANCH_MISSES = 0x4100c5,
    LOOP = 20000000,
};
#define FIXED0 (1ULL << 32)
#define WRAP (1ULL << 48)

static int node;

static int start(void **state)
{
    switch_watchdog(false);
    pin_to_cpu(0);
    node = open_msr(0);
    plant(0, SELECT0, 0);
    plant(0, FIXED_CONTROL, 0);
    plant(0, COUNT0, 0);
    plant(0, FIXED_COUNT0, 0);
    plant(0, GLOBAL_CONTROL, FIXED0 | 1);
    plant(0, STATUS_CLEAR, 7 * FIXED0 | 0xf);
    return 0;
}

static int stop(void **state)
{
    return close(node);
}

static void test_registers_that_the_cpu_lacks_fault(void **state)
{
    /* A fifth counter, a fourth fixed one, one of AMD's, and nobody's. */
    const uint32_t absent[] = {SELECT0 + 4, COUNT0 + 4, FIXED_COUNT0 + 3, 0xc0010200, 0x12345678};
    uint64_t value;

    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        assert_fails(pread_msr(node, absent[i], &value), EIO);
        assert_fails(pwrite_msr(node, absent[i], 0), EIO);
    }
    assert_fails(pread_msr(node, SELECT0 + 3, &value), 0);
    assert_fails(pwrite_msr(node, SELECT0 + 3, 0), 0);
}

static void test_reserved_bits_and_read_only_registers_fault(void **state)
{
    assert_refused(pwrite_msr(node, SELECT0, 0xc0 | 1ULL << 40), EIO, 0, SELECT0);
    assert_written(pwrite_msr(node, SELECT0, 0xc0), 0, SELECT0, 0xc0);
    assert_refused(pwrite_msr(node, GLOBAL_CONTROL, 0x1f), EIO, 0, GLOBAL_CONTROL);
    assert_written(pwrite_msr(node, GLOBAL_CONTROL, 0xf), 0, GLOBAL_CONTROL, 0xf);
    assert_refused(pwrite_msr(node, WIDE_COUNT0, WRAP), EIO, 0, WIDE_COUNT0);
    assert_written(pwrite_msr(node, WIDE_COUNT0, WRAP - 1), 0, WIDE_COUNT0, WRAP - 1);
    assert_refused(pwrite_msr(node, POWER_UNIT, 0xa0e03), EIO, 0, POWER_UNIT);
}

static void test_the_narrow_alias_extends_the_sign(void **state)
{
    plant(0, COUNT0, 0x80000001);
    assert_int_equal(inspect(0, WIDE_COUNT0), 0xffff80000001);
    plant(0, COUNT0, 0xabcd70000001);
    assert_int_equal(inspect(0, WIDE_COUNT0), 0x70000001);
    plant(0, WIDE_COUNT0, 0xabcd70000001);
    assert_int_equal(inspect(0, COUNT0), 0xabcd70000001);
}

static void test_a_counter_needs_its_own_and_the_global_enable(void **state)
{
    run_instructions(LOOP);
    plant(0, GLOBAL_CONTROL, 0);
    plant(0, SELECT0, INSTRUCTIONS);
    plant(0, FIXED_CONTROL, 0x2);
    run_instructions(LOOP);
    assert_int_equal(inspect(0, COUNT0), 0);
    assert_int_equal(inspect(0, FIXED_COUNT0), 0);
    assert_int_equal(inspect(0, IN_USE), FIXED0 | 1);

    plant(0, GLOBAL_CONTROL, 1);
    run_instructions(LOOP);
    plant(0, GLOBAL_CONTROL, FIXED0);
    run_instructions(2 * LOOP);
    assert_within_percent(inspect(0, COUNT0), LOOP, 1);
    assert_within_percent(inspect(0, FIXED_COUNT0), 2 * LOOP, 1);
}

static void test_a_cpu_counts_only_its_own_instructions(void **state)
{
    plant(0, SELECT0, INSTRUCTIONS);
    pin_to_cpu(1);
    run_instructions(LOOP);
    assert_true(inspect(0, COUNT0) < LOOP / 100);
}

static void test_counters_wrap_and_flag_it(void **state)
{
    plant(0, WIDE_COUNT0, WRAP - LOOP);
    plant(0, FIXED_COUNT0, WRAP - 3 * LOOP);
    plant(0, SELECT0, INSTRUCTIONS);
    plant(0, FIXED_CONTROL, 0x2);
    run_instructions(2 * LOOP);
    assert_within_percent(inspect(0, COUNT0), LOOP, 1);
    assert_int_equal(inspect(0, STATUS), 1);
    run_instructions(2 * LOOP);
    assert_within_percent(inspect(0, FIXED_COUNT0), LOOP, 1);
    assert_int_equal(inspect(0, STATUS), FIXED0 | 1);

    plant(0, STATUS_CLEAR, 1);
    assert_int_equal(inspect(0, STATUS), FIXED0);
    plant(0, STATUS_SET, 2);
    assert_int_equal(inspect(0, STATUS), FIXED0 | 2);
}

/* Returns the wait status of a child that reads this counter. */
static int try_rdpmc(int counter)
{
    int status;
    pid_t child = fork();

    if (!child) {
        signal(SIGSEGV, SIG_DFL);
        _exit(__rdpmc(counter) != 0x123456789a);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void test_rdpmc_needs_permission_and_a_counter(void **state)
{
    plant(0, WIDE_COUNT0, 0x123456789a);
    plant(0, FIXED_COUNT0, 0x123456789a);
    assert_int_equal(WTERMSIG(try_rdpmc(0)), SIGSEGV);
    write_file("/sys/devices/cpu/rdpmc", "2");
    assert_int_equal(try_rdpmc(0), 0);
    assert_int_equal(try_rdpmc(1 << 30), 0);
    assert_int_equal(WTERMSIG(try_rdpmc(4)), SIGSEGV);
    write_file("/sys/devices/cpu/rdpmc", "1");
}

static void test_cores_and_packages_share_their_registers(void **state)
{
    uint64_t limit = inspect(4, POWER_LIMIT);

    assert_string_equal(shell_output("cd /sys/devices/system/cpu/cpu1/topology; "
                                     "cat core_cpus_list package_cpus_list"),
                        "0-1\n0-3\n");
    plant(1, SELECT0, 0xc0);
    assert_int_equal(inspect(0, SELECT0), 0);

    plant(1, PREFETCH, 0x5);
    assert_int_equal(inspect(0, PREFETCH), 0x5);
    assert_int_equal(inspect(2, PREFETCH), 0);
    assert_int_equal(inspect(4, PREFETCH), 0);

    plant(3, POWER_LIMIT, limit - 8);
    assert_int_equal(inspect(0, POWER_LIMIT), limit - 8);
    assert_int_equal(inspect(4, POWER_LIMIT), limit);
}

/* The clock is read before and after each reading, so a busy host cannot fail this. */
static void assert_draws(uint32_t msr, double watts, unsigned unit)
{
    double before_first = seconds_now();
    uint64_t first = inspect(0, msr);
    double after_first = seconds_now();

    usleep(300000);
    double before_last = seconds_now();
    uint64_t last = inspect(2, msr);
    double after_last = seconds_now(), steps_per_second = watts * (double)(1 << unit);

    assert_true(last <= UINT32_MAX);
    assert_in_range((uint32_t)(last - first), 0.99 * steps_per_second * (before_last - after_first),
                    1.01 * steps_per_second * (after_last - before_first));
}

static void test_energy_rises_at_the_models_wattage(void **state)
{
    assert_draws(PACKAGE_ENERGY, 100, inspect(0, POWER_UNIT) >> 8 & 0x1f);
    assert_draws(MEMORY_ENERGY, 10, 16);
}

/* The boot starts this register one step below its limit. */
static void test_energy_wraps(void **state)
{
    assert_in_range(inspect(0, MEMORY_ENERGY), 1, UINT32_MAX / 2);
}

/* The boot has the model count ten times too many of these. */
static void test_the_command_line_can_make_it_miscount(void **state)
{
    plant(0, SELECT0, BRANCH_MISSES);
    run_instructions(LOOP);
    assert_within_percent(inspect(0, COUNT0), LOOP / 100, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_registers_that_the_cpu_lacks_fault),
        TEST(test_reserved_bits_and_read_only_registers_fault),
        TEST(test_the_narrow_alias_extends_the_sign),
        TEST(test_a_counter_needs_its_own_and_the_global_enable),
        TEST(test_a_cpu_counts_only_its_own_instructions),
        TEST(test_counters_wrap_and_flag_it),
        TEST(test_rdpmc_needs_permission_and_a_counter),
        TEST(test_cores_and_packages_share_their_registers),
        TEST(test_energy_rises_at_the_models_wattage),
        TEST(test_energy_wraps),
        TEST(test_the_command_line_can_make_it_miscount),
    };

    return run_guest_tests(argc, argv, tests);
}
