/* All that probing asks of a computer, so that tests can describe another. */
#pragma once

#include "cpu/catalog/schema.h"
#include "util/cpuset.h"

struct hardware {
    /* As cpuset_read. */
    int (*read_cpus)(const char *name, struct cpuset *set);
    /* Calls `visit` on each of the CPUs that this process may run on. */
    void (*on_each_cpu)(const struct cpuset *cpus, void (*visit)(unsigned cpu, void *context),
                        void *context);
    /* On the CPU being visited; zeros for a leaf that it lacks. */
    void (*cpuid)(uint32_t leaf, uint32_t subleaf, uint32_t words[4]);
    /* As msr_read_on. */
    int (*read_msr)(unsigned cpu, uint32_t msr, uint64_t *value);
    /* The CPUs that share with this one, itself included. False, in silence, if unknown. */
    bool (*read_group)(unsigned cpu, enum sharing sharing, struct cpuset *group);
};

extern const struct hardware this_computer;
