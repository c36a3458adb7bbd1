/* A session's totals of memory traffic. They all draw on one set of taps. */
#pragma once

#include "tools/stat/taps.h"
#include "tools/stat/total.h"

struct traffic {
    struct taps taps;
    struct total *totals[MAX_EVENTS];
    size_t total_count;
    double last_time;
};

/* The best means that the caller may use on any of the CPUs. If there is none, the reason is left
 * in *state. */
const struct means *traffic_choose(const struct pmu *pmu, const struct cpuset *cpus,
                                   enum total_state *state);
/* Needs the means and the totals. Counts wherever it is granted among the CPUs. A failure spoils
 * the totals, and leaves no tap. */
void traffic_open(struct traffic *traffic, const struct pmu *pmu, const struct cpuset *cpus);
/* The totals count from here. */
void traffic_start(struct traffic *traffic, const struct pmu *pmu, double now);
void traffic_poll(struct traffic *traffic, const struct pmu *pmu, double now);
/* How often to poll. */
double traffic_interval(const struct traffic *traffic);
void traffic_find_takeovers(struct traffic *traffic, const struct pmu *pmu);
