/* A hold keeps perf off one CPU, and uses no counter.
 *
 * It is a group of two perf events. The leader is a software event that counts nothing, and is
 * pinned and exclusive. Its sibling is a hardware event that is never enabled. The sibling makes
 * perf treat the group as a user of the PMU, and perf puts nothing else on a PMU beside an
 * exclusive group. A pinned map keeps both events open after the loader has exited. */
#pragma once

#include "util/cpuset.h"
#include "util/paths.h"

#define HOLDS_PIN PIN_ROOT "/holds"

struct holds {
    struct holds_bpf *kernel; /* NULL while no CPU has a hold */
    struct cpuset recorded;   /* CPUs that have a hold, or what is left of one */
    struct cpuset effective;  /* those of them where it keeps perf off now */
};

/* Needs root, and disturbs no counter. Use: AUTO(holds_close) struct holds holds = {0}. */
int holds_open(struct holds *holds);
void holds_close(struct holds *holds);

/* The functions below need the gate's lock. */

/* Places a hold on an online CPU. Two errors are left to the caller to explain: -EBUSY if a pinned
 * event is there first, and -EOPNOTSUPP if perf has no counters there. All others are reported
 * here. */
int holds_take(struct holds *holds, unsigned cpu);
/* Ends the holds, and returns when perf can use these CPUs again. The CPUs stay recorded until
 * holds_forget, so that if this command is killed, the next one does the remaining steps. */
int holds_release(struct holds *holds, const struct cpuset *cpus);
/* Erases the record of released CPUs, and removes the map when no CPU is left in it. */
int holds_forget(struct holds *holds, const struct cpuset *cpus);
