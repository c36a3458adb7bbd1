#include "gate/perf/holds.h"

#include "util/cleanup.h"
#include "util/paths.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <holds.skel.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* The map of holds is pinned outside the directory of the programs' pins, so that an upgrade leaves
 * it alone. */

/* Each CPU has two slots in the map, one for each event of its hold. The sibling is stored first
 * and erased last, so its slot records that the CPU has a hold or the remains of one. */
#define LEADER_SLOT(cpu) (2 * (cpu))
#define SIBLING_SLOT(cpu) (2 * (cpu) + 1)

#define RELEASE_POLL_US 5000
#define RELEASE_POLLS 4000 /* a kernel with lazy RCU may take ten seconds */

struct group {
    int leader, sibling;
};

static void group_close(struct group *group)
{
    close_descriptor(&group->leader);
    close_descriptor(&group->sibling);
}

static int open_event(struct perf_event_attr event, unsigned cpu, int leader)
{
    event.size = sizeof(event);
    event.disabled = 1;
    return (int)syscall(SYS_perf_event_open, &event, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

/* Puts a pinned group on the CPU's PMU, or returns a negative errno without a message. On a hybrid
 * machine, the kernel finds the PMU from the CPU's number. */
static int group_start(struct group *group, unsigned cpu, bool exclusive)
{
    const struct perf_event_attr leader = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_DUMMY,
                                           .pinned = 1,
                                           .exclusive = exclusive};
    const struct perf_event_attr sibling = {.type = PERF_TYPE_HARDWARE,
                                            .config = PERF_COUNT_HW_INSTRUCTIONS};
    uint64_t count;

    group->leader = open_event(leader, cpu, -1);
    if (group->leader < 0)
        return -errno;
    group->sibling = open_event(sibling, cpu, group->leader);
    if (group->sibling < 0)
        return errno == ENOENT ? -EOPNOTSUPP : -errno;
    if (ioctl(group->leader, PERF_EVENT_IOC_ENABLE, 0))
        return -errno;
    /* Enabling succeeds even if there is no room. A pinned event then reads as end of file. */
    return read(group->leader, &count, sizeof(count)) > 0 ? 0 : -EBUSY;
}

/* Uses the pinned map, or makes and pins it. */
static int load_map(struct holds *holds)
{
    holds->kernel = holds_bpf__open();
    if (!holds->kernel || bpf_map__set_pin_path(holds->kernel->maps.msrgate_holds, HOLDS_PIN) ||
        holds_bpf__load(holds->kernel))
        return system_failure("cannot open %s", HOLDS_PIN);
    return 0;
}

/* What read_slot in bpf/holds.bpf.c returns, or a negative errno if it could not be run. */
static int read_slot(const struct holds *holds, uint64_t slot, const unsigned *on_cpu)
{
    struct bpf_test_run_opts run = {.sz = sizeof(run),
                                    .ctx_in = &slot,
                                    .ctx_size_in = sizeof(slot),
                                    .flags = on_cpu ? BPF_F_TEST_RUN_ON_CPU : 0,
                                    .cpu = on_cpu ? *on_cpu : 0};

    return bpf_prog_test_run_opts(bpf_program__fd(holds->kernel->progs.read_slot), &run)
               ?: (int)run.retval;
}

int holds_open(struct holds *holds)
{
    struct cpuset possible;

    if (access(HOLDS_PIN, F_OK))
        return 0;
    int error = cpuset_read("possible", &possible) ?: load_map(holds);
    if (error)
        return error;
    FOR_EACH_CPU (cpu, &possible) {
        int answer = read_slot(holds, SIBLING_SLOT(cpu), NULL);

        if (answer < 0)
            return system_failure("cannot read %s", HOLDS_PIN);
        if (answer == ENOENT)
            continue;
        cpuset_add(&holds->recorded, cpu);
        if (read_slot(holds, LEADER_SLOT(cpu), &cpu) == 0)
            cpuset_add(&holds->effective, cpu);
    }
    return 0;
}

void holds_close(struct holds *holds)
{
    holds_bpf__destroy(holds->kernel);
    *holds = (struct holds){0};
}

static int store(const struct holds *holds, uint32_t slot, int event)
{
    return bpf_map_update_elem(bpf_map__fd(holds->kernel->maps.msrgate_holds), &slot, &event,
                               BPF_ANY);
}

/* Each CPU's descriptors are closed before the next CPU's are opened, so the limit on open files
 * does not matter on a large machine. */
int holds_take(struct holds *holds, unsigned cpu)
{
    AUTO(group_close) struct group group = {-1, -1};
    int error = group_start(&group, cpu, true);

    if (error && error != -EBUSY && error != -EOPNOTSUPP)
        report_errno(error, "cannot open a perf event on CPU %u", cpu);
    if (!error && !holds->kernel)
        error = load_map(holds);
    if (error)
        return error;
    if (store(holds, SIBLING_SLOT(cpu), group.sibling) ||
        store(holds, LEADER_SLOT(cpu), group.leader))
        return system_failure("cannot keep the reservation of CPU %u", cpu);
    cpuset_add(&holds->recorded, cpu);
    cpuset_add(&holds->effective, cpu);
    return 0;
}

static int erase(const struct holds *holds, uint32_t slot)
{
    if (bpf_map_delete_elem(bpf_map__fd(holds->kernel->maps.msrgate_holds), &slot) &&
        errno != ENOENT)
        return system_failure("cannot change %s", HOLDS_PIN);
    return 0;
}

static bool is_held(unsigned cpu)
{
    AUTO(group_close) struct group probe = {-1, -1};

    return group_start(&probe, cpu, false) == -EBUSY;
}

/* Waits until the kernel has closed the erased events, which it does in the background. A pinned
 * event that starts before then, such as the watchdog's or a new hold, fails and is never tried
 * again. */
static void await_release(const struct cpuset *cpus)
{
    unsigned polls = 0;

    FOR_EACH_CPU (cpu, cpus) {
        for (; polls < RELEASE_POLLS && is_held(cpu); polls++)
            usleep(RELEASE_POLL_US);
    }
    if (polls == RELEASE_POLLS)
        notice("warning: an exclusive event still keeps perf off a CPU that is no longer reserved");
}

int holds_release(struct holds *holds, const struct cpuset *cpus)
{
    struct cpuset closing = {0};

    FOR_EACH_CPU (cpu, cpus) {
        /* If the slot is empty, a command that was killed has erased the event. That may have been
         * a moment ago, so we wait for that event to close too. */
        if (cpuset_has(&holds->effective, cpu) ||
            read_slot(holds, LEADER_SLOT(cpu), NULL) == ENOENT)
            cpuset_add(&closing, cpu);
        int error = erase(holds, LEADER_SLOT(cpu));
        if (error)
            return error;
        cpuset_remove(&holds->effective, cpu);
    }
    await_release(&closing);
    return 0;
}

int holds_forget(struct holds *holds, const struct cpuset *cpus)
{
    FOR_EACH_CPU (cpu, cpus) {
        int error = erase(holds, SIBLING_SLOT(cpu));

        if (error)
            return error;
        cpuset_remove(&holds->recorded, cpu);
    }
    if (!holds->kernel || cpuset_count(&holds->recorded))
        return 0;
    holds_close(holds);
    return unlink(HOLDS_PIN) ? system_failure("cannot remove %s", HOLDS_PIN) : 0;
}
