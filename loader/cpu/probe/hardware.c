#include "cpu/probe/hardware.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/report.h"

#include <cpuid.h>
#include <sched.h>
#include <unistd.h>

static void on_each_cpu(const struct cpuset *cpus, void (*visit)(unsigned cpu, void *context),
                        void *context)
{
    /* A struct cpuset is laid out as the kernel's mask, and is wider than a cpu_set_t. */
    struct cpuset before = {0};

    if (sched_getaffinity(0, sizeof(before), (cpu_set_t *)&before))
        return;
    FOR_EACH_CPU (cpu, cpus) {
        struct cpuset one = {0};

        cpuset_add(&one, cpu);
        if (sched_setaffinity(0, sizeof(one), (cpu_set_t *)&one) == 0)
            visit(cpu, context);
    }
    sched_setaffinity(0, sizeof(before), (cpu_set_t *)&before);
}

static void cpuid(uint32_t leaf, uint32_t subleaf, uint32_t words[4])
{
    words[EAX] = words[EBX] = words[ECX] = words[EDX] = 0;
    __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
}

/* A confined user's `check` must not add refusals to the log, or trip a monitor. */
static int read_msr(unsigned cpu, uint32_t msr, uint64_t *value)
{
    return geteuid() ? -EPERM : msr_read_on(cpu, msr, value);
}

static bool read_group(unsigned cpu, enum sharing sharing, struct cpuset *group)
{
    static const char *const files[SHARINGS] = {
        [SHARED_BY_PACKAGE] = "topology/package_cpus_list",
        [SHARED_BY_CORE] = "topology/core_cpus_list",
        [SHARED_BY_MODULE] = "cache/index2/shared_cpu_list",
        [SHARED_BY_L3] = "cache/index3/shared_cpu_list",
        [SHARED_BY_DIE] = "topology/die_cpus_list",
    };
    AUTO_FREE char *path = xasprintf("/sys/devices/system/cpu/cpu%u/%s", cpu, files[sharing]);
    AUTO_FREE char *list = file_first_line(path);

    return list && cpuset_parse(list, group) == 0;
}

static bool read_tables(struct table_entry **entries, size_t *count)
{
    if (geteuid())
        return false;
    discovery_read(PCI_DEVICES, entries, count);
    return true;
}

const struct hardware this_computer = {cpuset_read, on_each_cpu, cpuid,
                                       read_msr,    read_group,  read_tables};
