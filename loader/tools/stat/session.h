/* One measurement: the counters that it borrows, and the totals that it keeps. */
#pragma once

#include "tools/stat/probe.h"
#include "tools/stat/traffic.h"

struct session {
    const struct pmu *pmu;
    struct total totals[MAX_EVENTS];
    size_t total_count;
    struct probe *probes;
    size_t probe_count;
    struct traffic traffic;
    /* The gate's count of takeovers on each CPU, from before we borrowed a counter there. */
    int takeovers[MAX_CPUS];
    double started, seconds;
    double tsc_ghz; /* NAN unless the caller has measured it */
    bool inert;     /* the CPU drops what is written to its event selects */
};

struct session_request {
    const struct event_list *events;
    struct cpuset cpus;
    bool every_cpu;   /* otherwise each event is counted on those CPUs where it is granted */
    uint64_t avoided; /* counters that are not to be touched */
    bool silent;      /* print no failure; the caller reports it from the totals */
};

/* Borrows the counters. If an event that is not optional cannot be counted, or none can, reports
 * that and gives everything back. */
int session_open(struct session *session, const struct pmu *pmu,
                 const struct session_request *request);
/* Totals count from here. Times are in seconds, on any clock that does not stop. */
void session_start(struct session *session, double now);
void session_poll(struct session *session, double now);
/* Spoils the totals whose counters others have taken or changed. Call it after a poll, so that it
 * covers all the time up to that reading. */
void session_find_takeovers(struct session *session);
/* How often to poll so that no wrap is lost. */
double session_interval(const struct session *session);
/* Polls once more and gives the counters back. Fails if a total was spoiled on the way. */
int session_close(struct session *session, double now);
/* What stood in the way of any total, as a set of enum obstacle. */
unsigned session_obstacles(const struct session *session);
