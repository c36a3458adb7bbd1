#include "beside_perf.h"

#include "counting.h"
#include "util/cleanup.h"
#include "util/cpuset.h"
#include "util/file.h"
#include "util/memory.h"

#include <sched.h>

#define SHORT_LOOP 2000000
#define FIXED_CONTROL 0x38d
#define ENABLE (1ULL << 22)
#define INTERRUPT (1ULL << 20)
#define COUNT_USER_INSTRUCTIONS (ENABLE | 0x100c0)
#define COUNTERS_OF_EVERY_MODEL 4

/* What a body is to do. */
struct request {
    unsigned cpu;
    bool expected;
};

static struct request *request(void)
{
    return shared;
}

static struct cpuset online_cpus(void)
{
    struct cpuset online;

    assert_int_equal(cpuset_read("online", &online), 0);
    return online;
}

static void assert_setting(const char *expected)
{
    AUTO_FREE char *setting = file_first_line(WATCHDOG_SETTING);

    assert_string_equal(setting, expected);
}

/* Intel counts cycles on fixed counter 1. AMD uses whichever general counter is free. */
static bool counts_cycles_with_interrupts(unsigned cpu)
{
    if (is_intel())
        return (inspect(cpu, FIXED_CONTROL) & 0xf0) == 0xb0;
    for (unsigned counter = 0; counter < COUNTERS_OF_EVERY_MODEL; counter++) {
        if (inspect(cpu, select_register(counter)) == (ENABLE | INTERRUPT | 0x30076))
            return true;
    }
    return false;
}

void assert_watchdog_runs(void)
{
    const struct cpuset online = online_cpus();

    assert_setting("1");
    FOR_EACH_CPU (cpu, &online) {
        if (!counts_cycles_with_interrupts(cpu))
            fail_msg("the watchdog is not running on CPU %u", cpu);
    }
}

void assert_watchdog_gone(void)
{
    const struct cpuset online = online_cpus();

    assert_setting("0");
    FOR_EACH_CPU (cpu, &online) {
        for (unsigned counter = 0; counter < COUNTERS_OF_EVERY_MODEL; counter++)
            assert_int_equal(inspect(cpu, select_register(counter)), 0);
        if (is_intel())
            assert_int_equal(inspect(cpu, FIXED_CONTROL), 0);
    }
}

static void run_loop_on(unsigned cpu)
{
    cpu_set_t former;

    assert_fails(sched_getaffinity(0, sizeof(former), &former), 0);
    pin_to_cpu(cpu);
    run_instructions(SHORT_LOOP);
    assert_fails(sched_setaffinity(0, sizeof(former), &former), 0);
}

static void count_as_owner(void)
{
    const uint32_t count_register = is_intel() ? 0xc1 : 0xc0010201;
    AUTO_CLOSE int fd = open_msr(request()->cpu);
    uint64_t count = 0;

    assert_fails(ioctl_msr(fd, count_register, 0), 0);
    assert_fails(ioctl_msr(fd, select_register(0), COUNT_USER_INSTRUCTIONS), 0);
    if (is_intel())
        assert_fails(ioctl_msr(fd, FIXED_CONTROL, 0x222), 0);
    run_loop_on(request()->cpu);
    assert_fails(ioctl_msr(fd, select_register(0), 0), 0);
    if (is_intel())
        assert_fails(ioctl_msr(fd, FIXED_CONTROL, 0), 0);
    assert_fails(pread_msr(fd, count_register, &count), 0);
    assert_in_range(count, SHORT_LOOP, 2 * SHORT_LOOP);
}

void assert_alice_counts(unsigned cpu)
{
    request()->cpu = cpu;
    run_as(ALICE, count_as_owner);
}

int start_event(unsigned cpu, unsigned options)
{
    struct perf_event_attr attributes = hardware_event(cpu, PERF_COUNT_HW_INSTRUCTIONS);

    attributes.pinned = !!(options & PINNED);
    attributes.exclusive = !!(options & EXCLUSIVE);
    int event = open_perf_event(&attributes, options & OWN_TASK ? 0 : -1, cpu);
    assert_fails(event, 0);
    return event;
}

/* A pinned event that found no room reads as end of file. */
static uint64_t read_event(int event)
{
    uint64_t count = 0;

    assert_fails(read(event, &count, sizeof(count)), 0);
    return count;
}

bool event_counts(int event, unsigned cpu)
{
    uint64_t before = read_event(event);

    run_loop_on(cpu);
    uint64_t counted = read_event(event) - before;
    if (counted)
        assert_in_range(counted, SHORT_LOOP, 2 * SHORT_LOOP);
    return counted != 0;
}

static void count_own_task(void)
{
    AUTO_CLOSE int event = start_event(request()->cpu, OWN_TASK);

    assert_int_equal(event_counts(event, request()->cpu), request()->expected);
}

void assert_perf_counts(unsigned cpu, bool expected)
{
    int event = start_event(cpu, FLEXIBLE);
    bool counts = event_counts(event, cpu);

    close(event);
    assert_int_equal(counts, expected);
    *request() = (struct request){cpu, expected};
    run_as(MALLORY, count_own_task);
}

void set_cpu_online(unsigned cpu, bool online)
{
    AUTO_FREE char *path = xasprintf("/sys/devices/system/cpu/cpu%u/online", cpu);

    write_file(path, online ? "1" : "0");
}

int set_up_idle_gate(void **state)
{
    write_file("/proc/sys/kernel/perf_event_paranoid", "2");
    set_cpu_online(1, true);
    shell("for job in /run/msrgate/jobs/*.job; do "
          "[ ! -e $job ] || msrgate revoke $(basename $job .job); done");
    use_policy(PAUSE);
    write_file(WATCHDOG_SETTING, "1");
    assert_watchdog_runs();
    return 0;
}
