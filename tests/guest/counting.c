#include "counting.h"

#include "harness.h"

#include <cpuid.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

/* On a hybrid CPU perf has one PMU for each kind of core, and an event must name its own. */
static uint64_t hybrid_pmu_type(unsigned cpu)
{
    enum {
        ATOM = 0x20
    };
    unsigned eax, ebx, ecx, edx;
    cpu_set_t allowed;
    char type[16] = "";

    if (access("/sys/devices/cpu_atom", F_OK))
        return 0;
    assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
    pin_to_cpu(cpu);
    __cpuid_count(0x1a, 0, eax, ebx, ecx, edx);
    assert_int_equal(sched_setaffinity(0, sizeof(allowed), &allowed), 0);

    int fd = open(eax >> 24 == ATOM ? "/sys/devices/cpu_atom/type" : "/sys/devices/cpu_core/type",
                  O_RDONLY);
    assert_true(read(fd, type, sizeof(type) - 1) > 0);
    close(fd);
    return strtoul(type, NULL, 10);
}

bool is_intel(void)
{
    return __builtin_cpu_is("intel");
}

uint32_t select_register(unsigned counter)
{
    return is_intel() ? 0x186 + counter : 0xc0010200 + 2 * counter;
}

struct perf_event_attr hardware_event(unsigned cpu, uint64_t event)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof(struct perf_event_attr),
        .config = hybrid_pmu_type(cpu) << PERF_PMU_TYPE_SHIFT | event,
        .exclude_kernel = 1,
    };
}

int open_perf_event(const struct perf_event_attr *event, int pid, unsigned cpu)
{
    return (int)syscall(SYS_perf_event_open, event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int start_perf_event(unsigned cpu, uint64_t event)
{
    struct perf_event_attr attributes = hardware_event(cpu, event);
    int fd = open_perf_event(&attributes, -1, cpu);

    assert_fails(fd, 0);
    return fd;
}

uint64_t read_perf_event(int fd)
{
    uint64_t count;

    assert_int_equal(read(fd, &count, sizeof(count)), sizeof(count));
    return count;
}

void switch_watchdog(bool on)
{
    write_file("/proc/sys/kernel/nmi_watchdog", on ? "1" : "0");
}

void assert_within_percent(uint64_t value, uint64_t expected, unsigned percent)
{
    uint64_t margin = expected * percent / 100;

    assert_in_range(value, expected - margin, expected + margin);
}
