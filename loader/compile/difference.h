/* How the meanings of two plans differ. */
#pragma once

#include "compile/meaning.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

struct allowance_list {
    const struct allowance **items;
    size_t count;
};

/* What changes for one register, alike on each of these CPUs. */
struct register_change {
    uint32_t msr;
    uint32_t cpus;                     /* in difference.cpusets */
    struct allowance_list only[SIDES]; /* the allowances that the other side lacks */
    bool wider[SIDES];                 /* one of those is covered by none of the other side's */
};

struct subject_change {
    const struct subject *sides[SIDES]; /* one may be NULL */
    struct register_change *registers;  /* by register */
    size_t register_count;
    /* In difference.cpusets: where only this side may open the device, and has no rule. */
    uint32_t only_opens[SIDES];
};

struct exempt_change {
    const struct who *who;
    enum side side; /* on which the user is exempt */
};

struct monitor_change {
    const struct monitor_meaning *sides[SIDES]; /* one may be NULL */
};

/* It points into both plans, which must outlive it. */
struct difference {
    struct meaning sides[SIDES];
    struct subject_change *subjects;
    struct exempt_change *exempt;
    struct monitor_change *monitors;
    size_t subject_count, exempt_count, monitor_count;
    struct cpuset only_reserved[SIDES];
    struct cpuset_pool cpusets;
};

struct difference difference_of(const struct plan *before, const struct plan *after,
                                enum account_key key, enum cpu_ranges ranges);
void difference_free(struct difference *difference);
bool difference_is_empty(const struct difference *difference);

#define FOR_EACH_SIDE(side) for (enum side(side) = BEFORE; (side) < SIDES; (side)++)
