/* What `run` says about the user's counters: that perf has spoiled one, that some are in the
 * tool's way, or that the tool has left some running. It learns all this by asking the gate, so
 * the tool's own accesses cost nothing extra, and it does not matter how the tool reads.
 *
 * No descriptor stays open between two calls. One would keep `unload` from working, and a node may
 * run a companion for each of hundreds of ranks. */
#pragma once

#include "util/cpuset.h"

struct counter_watch {
    int takeovers[MAX_CPUS];         /* the gate's last answer; negative if there was none */
    uint64_t owned_before[MAX_CPUS]; /* the user's counters when the tool first opened the CPU */
    struct cpuset opened, spoiled;
    bool found_own_counters;
};

/* Call this before the tool starts. */
void counter_watch_start(struct counter_watch *watch);
/* The tool has opened this CPU's device for writing. */
void counter_watch_open(struct counter_watch *watch, unsigned cpu);
/* Reports takeovers, once for each CPU. */
void counter_watch_check(struct counter_watch *watch);
/* The same, and then the counters that the tool has left running. */
void counter_watch_end(struct counter_watch *watch);
