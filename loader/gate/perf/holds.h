/* A hold keeps perf off one CPU, and uses no counter.
 *
 * It is a group of two perf events. The leader is a software event that counts nothing, and is
 * pinned and exclusive. Its sibling is a hardware event that is never enabled. The sibling makes
 * perf treat the group as a user of the PMU, and perf puts nothing else on a PMU beside an
 * exclusive group. A pinned map keeps both events open after the loader has exited. */
#pragma once

#include "util/cpuset.h"

struct holds {
    struct holds_bpf *kernel; /* NULL while no CPU has a hold */
    struct cpuset recorded;   /* CPUs that have a hold, or what is left of one */
    struct cpuset effective;  /* those of them where it keeps perf off now */
};

/* Needs root, and disturbs no counter. Use: AUTO(holds_close) struct holds holds = {0}. */
int holds_open(struct holds *holds);
void holds_close(struct holds *holds);

/* The rest need the gate's lock. */

/* Places a hold on an online CPU. These it leaves to the caller to explain: -EBUSY if a pinned
 * event is there first, and -EOPNOTSUPP if perf has no counters there. Others are reported. */
int holds_take(struct holds *holds, unsigned cpu);
/* Returns when perf can use these CPUs again. They stay recorded, so that the next command repeats
 * whatever must follow if this one is killed. */
int holds_release(struct holds *holds, const struct cpuset *cpus);
/* Ends the record of released CPUs, and removes the map with the last of them. */
int holds_forget(struct holds *holds, const struct cpuset *cpus);
