/* Everything that probing reads from the computer, as an interface so that tests can simulate
 * one. */
#pragma once

#include "cpu/catalog/schema.h"
#include "cpu/probe/discovery.h"
#include "util/cpuset.h"

struct hardware {
    /* As cpuset_read. */
    int (*read_cpus)(const char *name, struct cpuset *set);
    /* Moves to each of the CPUs that this process may run on, and calls `visit` there. */
    void (*on_each_cpu)(const struct cpuset *cpus, void (*visit)(unsigned cpu, void *context),
                        void *context);
    /* On the CPU being visited; zeros for a leaf that it lacks. */
    void (*cpuid)(uint32_t leaf, uint32_t subleaf, uint32_t words[4]);
    /* As msr_read_on. */
    int (*read_msr)(unsigned cpu, uint32_t msr, uint64_t *value);
    /* The CPUs in this one's core, package or other group, itself included. Returns false, and
     * prints nothing, if that is unknown. */
    bool (*read_group)(unsigned cpu, enum sharing sharing, struct cpuset *group);
    /* As discovery_read. Returns false if the caller may not look. */
    bool (*read_tables)(struct table_entry **entries, size_t *count);
};

extern const struct hardware this_computer;
