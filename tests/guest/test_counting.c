/* Linux's own perf on a test CPU. It is the one check of the model that we did not write, so this
 * runs on each of them, before anything else. It needs no gate, and leaves the CPU as it was. */
#include "counting.h"
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* On the hybrid test CPU, these are one core of each kind. */
#define CPUS 2
#define SHORT_LOOP 20000000

static int count_own(unsigned cpu, struct perf_event_attr event)
{
    pin_to_cpu(cpu);
    int fd = open_perf_event(&event, 0, cpu);

    assert_fails(fd, 0);
    return fd;
}

static void test_linux_knows_the_pmu_and_starts_its_watchdog(void **state)
{
    const char *log = shell_output("dmesg | grep -e 'Performance Events:' -e 'NMI watchdog:'");

    assert_mentions(log, "PMU driver");
    assert_null(strstr(log, "generic"));
    assert_mentions(log, "NMI watchdog: Enabled");
    assert_string_equal(shell_output("cat /proc/sys/kernel/nmi_watchdog"), "1\n");
}

static void test_perf_counts_the_loop(void **state)
{
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        uint64_t length = cpu ? SHORT_LOOP : LOOP_INSTRUCTIONS;
        int instructions = count_own(cpu, hardware_event(cpu, PERF_COUNT_HW_INSTRUCTIONS));
        int cycles = count_own(cpu, hardware_event(cpu, PERF_COUNT_HW_CPU_CYCLES));
        int branches = count_own(cpu, hardware_event(cpu, PERF_COUNT_HW_BRANCH_INSTRUCTIONS));

        run_instructions(length);
        assert_within_percent(read_perf_event(instructions), length, 1);
        assert_within_percent(read_perf_event(cycles), 2 * length, 1);
        assert_within_percent(read_perf_event(branches), length / 2, 1);
        close(instructions);
        close(cycles);
        close(branches);
    }
}

static void test_user_and_kernel_are_counted_apart(void **state)
{
    struct perf_event_attr kernel_only = hardware_event(0, PERF_COUNT_HW_INSTRUCTIONS);

    kernel_only.exclude_kernel = 0;
    kernel_only.exclude_user = 1;
    int kernel = count_own(0, kernel_only);
    int user = count_own(0, hardware_event(0, PERF_COUNT_HW_INSTRUCTIONS));

    for (unsigned i = 0; i < 10000; i++)
        getppid();
    uint64_t in_calls = read_perf_event(kernel);

    assert_true(in_calls > 3 * read_perf_event(user));
    run_instructions(SHORT_LOOP);
    assert_true(read_perf_event(kernel) - in_calls < SHORT_LOOP / 2);
    close(kernel);
    close(user);
}

/* perf writes a sample in its handler for the overflow interrupt. */
static void test_overflows_interrupt(void **state)
{
    enum {
        SAMPLES = 10,
        MAPPING = 2 * 4096
    };

    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        struct perf_event_attr event = hardware_event(cpu, PERF_COUNT_HW_INSTRUCTIONS);

        event.sample_period = SHORT_LOOP / SAMPLES;
        int fd = count_own(cpu, event);
        struct perf_event_mmap_page *ring = mmap(NULL, MAPPING, PROT_READ, MAP_SHARED, fd, 0);

        assert_ptr_not_equal(ring, MAP_FAILED);
        run_instructions(SHORT_LOOP + event.sample_period / 2);
        assert_fails(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0), 0);
        assert_int_equal(ring->data_head, SAMPLES * sizeof(struct perf_event_header));
        assert_within_percent(read_perf_event(fd), SHORT_LOOP + event.sample_period / 2, 1);
        munmap(ring, MAPPING);
        close(fd);
    }
}

/* Linux logs a fault on a register that it expects, and an NMI that no counter accounts for. */
static void test_linux_has_no_complaint(void **state)
{
    assert_string_equal(shell_output("dmesg | grep -e 'unchecked MSR' -e 'NMI received' -e WARNING:"
                                     " -e 'Firmware Bug.*MSR' -e 'PMU hardware' || true"),
                        "");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_linux_knows_the_pmu_and_starts_its_watchdog),
        cmocka_unit_test(test_perf_counts_the_loop),
        cmocka_unit_test(test_user_and_kernel_are_counted_apart),
        cmocka_unit_test(test_overflows_interrupt),
        cmocka_unit_test(test_linux_has_no_complaint),
    };

    return run_guest_tests(argc, argv, tests);
}
