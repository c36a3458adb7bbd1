/* Sets of CPU numbers, and the kernel's list notation for them: 0-3,8. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cpuset {
    uint64_t words[MAX_CPUS / 64];
};

#define FOR_EACH_CPU(cpu, set) \
    for (unsigned(cpu) = cpuset_next(set, 0); (cpu) < MAX_CPUS; (cpu) = cpuset_next(set, (cpu) + 1))

bool cpuset_has(const struct cpuset *set, unsigned cpu);
void cpuset_add(struct cpuset *set, unsigned cpu);
void cpuset_remove(struct cpuset *set, unsigned cpu);
/* The lowest member from `cpu` on, or MAX_CPUS. */
unsigned cpuset_next(const struct cpuset *set, unsigned cpu);
/* The highest member plus one. */
unsigned cpuset_limit(const struct cpuset *set);
unsigned cpuset_count(const struct cpuset *set);
bool cpuset_is_empty(const struct cpuset *set);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);
struct cpuset cpuset_all(void);
struct cpuset cpuset_union(const struct cpuset *a, const struct cpuset *b);
struct cpuset cpuset_intersection(const struct cpuset *a, const struct cpuset *b);
struct cpuset cpuset_difference(const struct cpuset *a, const struct cpuset *b);

/* For many things that refer to few different sets. Start with {0}, and free `sets`. */
struct cpuset_pool {
    struct cpuset *sets;
    size_t count;
};

/* Returns an index in pool->sets. Equal sets may get different ones. */
uint32_t cpuset_store(struct cpuset_pool *pool, const struct cpuset *set);

/* -EINVAL if text is no list, -ERANGE for a number from MAX_CPUS on. Prints nothing. */
int cpuset_parse(const char *text, struct cpuset *set);
char *cpuset_format(const struct cpuset *set);
/* Reads a list under /sys/devices/system/cpu: "online", "cpu3/topology/package_cpus_list". */
int cpuset_read(const char *name, struct cpuset *set);
