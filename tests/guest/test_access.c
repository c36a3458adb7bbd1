/* What the policy decides on each path that can be checked. */
#include "fixture.h"

#include <asm/msr.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define ALLOW_WRITES "/sys/module/msr/parameters/allow_writes"

static int seek_and_read(int fd, uint32_t msr, uint64_t *value)
{
    assert_int_equal(lseek(fd, msr, SEEK_SET), msr);
    return read(fd, value, sizeof(*value)) < 0 ? -1 : 0;
}

static int seek_and_write(int fd, uint32_t msr, uint64_t value)
{
    assert_int_equal(lseek(fd, msr, SEEK_SET), msr);
    return write(fd, &value, sizeof(value)) < 0 ? -1 : 0;
}

typedef int writer(int fd, uint32_t msr, uint64_t value);

/* A descriptor that has been used takes a shortcut, so each check runs on a new one and again. */
static void check_each_writer(void (*check)(writer *put, int fd, unsigned cpu))
{
    writer *const writers[] = {pwrite_msr, seek_and_write, ioctl_msr};

    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        for (unsigned cpu = 0; cpu < 2; cpu++) {
            int fd = open_msr(cpu);

            for (int use = 0; use < 2; use++) {
                reset_registers();
                check(writers[i], fd, cpu);
            }
            close(fd);
        }
    }
}

static void test_only_listed_registers_are_read(void)
{
    int fd = open_msr(1);
    uint64_t value = 0;

    for (int use = 0; use < 2; use++) {
        assert_read_refused(fd, UNLISTED, EACCES);
        assert_read_refused(fd, POWER_ONLY, EACCES);
        assert_read_refused(fd, READ_ONLY | 1U << 31, EACCES);
        assert_read_refused(fd, 0, EACCES);
        assert_read_refused(fd, UINT32_MAX, EACCES);
        assert_fails(seek_and_read(fd, UNLISTED, &value), EACCES);
        assert_int_not_equal(value, SECRET);
        assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
        assert_fails(seek_and_read(fd, READ_ONLY, &value), 0);
        assert_int_equal(value, PUBLIC);
    }
}

static void check_direction(writer *put, int fd, unsigned cpu)
{
    assert_refused(put(fd, UNLISTED, 0), EACCES, cpu, UNLISTED);
    assert_refused(put(fd, READ_ONLY, 0), EACCES, cpu, READ_ONLY);
    assert_refused(put(fd, READ_ONLY, PUBLIC), EACCES, cpu, READ_ONLY);
    assert_written(put(fd, ANY_VALUE, UINT64_MAX), cpu, ANY_VALUE, UINT64_MAX);
}

static void test_only_writable_registers_are_written(void)
{
    check_each_writer(check_direction);
}

static void check_mask(writer *put, int fd, unsigned cpu)
{
    for (int bit = 0; bit < 64; bit++) {
        if (bit >= 12 && bit <= 19)
            assert_written(put(fd, MASKED, 1ULL << bit), cpu, MASKED, 1ULL << bit);
        else
            assert_refused(put(fd, MASKED, GOOD | 1ULL << bit), EACCES, cpu, MASKED);
    }
    assert_written(put(fd, MASKED, 0), cpu, MASKED, 0);
    assert_refused(put(fd, NOT_ZERO, 0x2000), EACCES, cpu, NOT_ZERO);
    assert_written(put(fd, NOT_ZERO, 0x3000), cpu, NOT_ZERO, 0x3000);
}

static void test_each_bit_is_held_to_the_mask(void)
{
    check_each_writer(check_mask);
}

static void check_kept(writer *put, int fd, unsigned cpu)
{
    assert_refused(put(fd, KEPT, 0x5a), EACCES, cpu, KEPT);
    assert_refused(put(fd, KEPT, kept_on(!cpu) | 0x5a), EACCES, cpu, KEPT);
    assert_refused(put(fd, KEPT, kept_on(cpu) ^ 1ULL << 63), EACCES, cpu, KEPT);
    assert_written(put(fd, KEPT, kept_on(cpu) | 0x5a), cpu, KEPT, kept_on(cpu) | 0x5a);
}

static void test_kept_bits_are_those_of_each_cpu(void)
{
    check_each_writer(check_kept);
}

static void check_cpu(writer *put, int fd, unsigned cpu)
{
    if (cpu == 0) {
        assert_written(put(fd, CPU0_ONLY, 5), 0, CPU0_ONLY, 5);
        assert_int_equal(read_allowed(fd, CPU0_ONLY), 5);
        return;
    }
    assert_refused(put(fd, CPU0_ONLY, 5), EACCES, 1, CPU0_ONLY);
    assert_read_refused(fd, CPU0_ONLY, EACCES);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
}

static void test_the_node_decides_the_cpu(void)
{
    for (unsigned running_on = 0; running_on < 2; running_on++) {
        pin_to_cpu(running_on);
        check_each_writer(check_cpu);
    }
}

static void check_fault(writer *put, int fd, unsigned cpu)
{
    assert_fails(put(fd, FAULTING, 1ULL << 32), EIO);
    assert_fails(put(fd, FAULTING, 0), 0);
}

static void test_a_cpu_fault_is_eio(void)
{
    check_each_writer(check_fault);
}

static void test_offsets_above_32_bits_are_refused(void)
{
    const off_t alias = 1LL << 32 | ANY_VALUE;
    int fd = open_msr(0);
    uint64_t value = 9;

    for (int use = 0; use < 2; use++) {
        plant(0, ANY_VALUE, 0);
        assert_fails(pread(fd, &value, 8, alias), EACCES);
        assert_refused(pwrite(fd, &value, 8, alias), EACCES, 0, ANY_VALUE);
        assert_int_equal(lseek(fd, alias, SEEK_SET), alias);
        assert_fails(read(fd, &value, 8), EACCES);
        assert_refused(write(fd, &value, 8), EACCES, 0, ANY_VALUE);
        assert_written(pwrite(fd, &value, 8, ANY_VALUE), 0, ANY_VALUE, 9);
    }
}

static void test_one_write_carries_one_value(void)
{
    const uint64_t values[] = {GOOD, BAD};
    int fd = open_msr(0);

    for (int use = 0; use < 2; use++) {
        reset_registers();
        assert_refused(pwrite(fd, values, 16, MASKED), EOPNOTSUPP, 0, MASKED);
        assert_refused(pwrite(fd, values, 16, ANY_VALUE), EOPNOTSUPP, 0, ANY_VALUE);
        assert_refused(pwrite(fd, values, 12, MASKED), EINVAL, 0, MASKED);
        assert_refused(pwrite(fd, values, 4, MASKED), EINVAL, 0, MASKED);
        assert_int_equal(lseek(fd, MASKED, SEEK_SET), MASKED);
        assert_refused(write(fd, values, 16), EOPNOTSUPP, 0, MASKED);
        assert_written(write(fd, values, 8), 0, MASKED, GOOD);
    }
}

static void test_a_long_read_repeats_one_register(void)
{
    uint64_t values[16];
    int fd = open_msr(0);

    assert_fails(pread(fd, values, 4, READ_ONLY), EINVAL);
    assert_int_equal(pread(fd, values, sizeof(values), READ_ONLY), sizeof(values));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(values[i], PUBLIC);
}

static void test_the_ioctl_passes_no_other_register(void)
{
    enum {
        EAX,
        ECX,
        EDX,
        EBX,
        ESP,
        EBP,
        ESI,
        EDI
    };
    const int spare[] = {EBX, EBP, ESI, EDI};
    uint32_t registers[8] = {[EAX] = GOOD, [ECX] = MASKED};
    int fd = open_msr(0);

    for (size_t i = 0; i < COUNT_OF(spare); i++) {
        registers[spare[i]] = 1;
        assert_refused(ioctl(fd, X86_IOC_WRMSR_REGS, registers), EACCES, 0, MASKED);
        registers[spare[i]] = 0;
    }
    assert_written(ioctl(fd, X86_IOC_WRMSR_REGS, registers), 0, MASKED, GOOD);
}

/* The kernel reuses the memory of closed files, and so the gate's slots. */
static void test_a_new_descriptor_inherits_no_rights(void)
{
    int fds[200];

    pin_to_cpu(0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        read_allowed(fds[i] = open_msr(0), CPU0_ONLY);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
    usleep(200000);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        assert_read_refused(open_msr(1), CPU0_ONLY, EACCES);
}

static void write_with_writes_off(void)
{
    int fd = open_msr(0);

    assert_refused(pwrite_msr(fd, MASKED, GOOD), EPERM, 0, MASKED);
    assert_refused(pwrite_msr(fd, ANY_VALUE, 1), EPERM, 0, ANY_VALUE);
    assert_refused(ioctl_msr(fd, MASKED, GOOD), EPERM, 0, MASKED);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
}

static int allow_writes(void **state)
{
    write_file(ALLOW_WRITES, "on");
    return 0;
}

static void test_allow_writes_off_stays_in_force(void **state)
{
    write_file(ALLOW_WRITES, "off");
    run_as(ALICE, write_with_writes_off);
    allow_writes(state);
    run_as(ALICE, expect_confinement);
}

static void write_half_of_each_mask(void)
{
    int fd = open_msr(0);

    assert_written(pwrite_msr(fd, MASKED, 0x0f), 0, MASKED, 0x0f);
    assert_written(pwrite_msr(fd, MASKED, 0xf0), 0, MASKED, 0xf0);
    assert_refused(pwrite_msr(fd, MASKED, 0x11), EACCES, 0, MASKED);
    assert_refused(ioctl_msr(fd, MASKED, 0x11), EACCES, 0, MASKED);
}

static void test_masks_are_never_combined(void **state)
{
    use_policy("version: 1\ngrants:\n"
               "  - {group: perf, registers: [{msr: 0x204, write: 0x0f, unsafe: true}]}\n"
               "  - {user: alice, registers: [{msr: 0x204, write: 0xf0, unsafe: true}]}\n");
    run_as(ALICE, write_half_of_each_mask);
}

static void hold_across_apply(void)
{
    int fd = open_msr(0);

    assert_confined(fd);
    reach_step(1);
    await_step(2);
    assert_read_refused(fd, READ_ONLY, EACCES);
    assert_refused(ioctl_msr(fd, MASKED, 0), EACCES, 0, MASKED);
    assert_int_equal(read_allowed(fd, UNLISTED), SECRET);
}

/* The old rules stay in the policy, for another group. */
static void test_apply_binds_open_descriptors(void **state)
{
    pid_t holder = start_as(ALICE, hold_across_apply);

    await_step(1);
    use_policy("version: 1\ngrants:\n"
               "  - {group: power, registers: [{msr: 0x202, unsafe: true}]}\n"
               "  - {user: alice, registers: [{msr: 0x20f, unsafe: true}]}\n");
    reach_step(2);
    finish(holder);
}

#define ALICES_RULES "  - {user: alice, registers: [{msr: 0x202, unsafe: true}]}\n"
#define POWERS_RULES "  - {group: power, registers: [{msr: 0x20f, unsafe: true}]}\n"
#define APPLIED (*(volatile bool *)shared)

/* No rule lists the register for alice, so her refusals leave the cache as it is. */
static void probe_with_an_old_cache(void)
{
    int fd = open_msr(0);

    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
    reach_step(1);
    while (!APPLIED)
        assert_read_refused(fd, UNLISTED, EACCES);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
}

/* The two rulesets trade numbers, and the table keeps its size. `watchdog` makes it a change. */
static void test_a_ruleset_cache_is_void_while_apply_runs(void **state)
{
    use_policy("version: 1\ngrants:\n" ALICES_RULES POWERS_RULES);
    pid_t prober = start_as(ALICE, probe_with_an_old_cache);

    await_step(1);
    use_policy("version: 1\nwatchdog: pause\ngrants:\n" POWERS_RULES ALICES_RULES);
    APPLIED = true;
    finish(prober);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        alice_test(test_only_listed_registers_are_read),
        alice_test(test_only_writable_registers_are_written),
        alice_test(test_each_bit_is_held_to_the_mask),
        alice_test(test_kept_bits_are_those_of_each_cpu),
        alice_test(test_the_node_decides_the_cpu),
        alice_test(test_a_cpu_fault_is_eio),
        alice_test(test_offsets_above_32_bits_are_refused),
        alice_test(test_one_write_carries_one_value),
        alice_test(test_a_long_read_repeats_one_register),
        alice_test(test_the_ioctl_passes_no_other_register),
        alice_test(test_a_new_descriptor_inherits_no_rights),
        cmocka_unit_test_setup_teardown(test_allow_writes_off_stays_in_force,
                                        set_up_standard_policy, allow_writes),
        root_test(test_apply_binds_open_descriptors),
        root_test(test_a_ruleset_cache_is_void_while_apply_runs),
        root_test(test_masks_are_never_combined),
    };

    return run_guest_tests(argc, argv, tests);
}
