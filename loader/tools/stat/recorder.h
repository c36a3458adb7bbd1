/* Where `stat` writes its results, and when: the totals at the end, and with -I each interval. */
#pragma once

#include "tools/stat/session.h"

#include <stdio.h>

struct recorder {
    const struct cpuset *cpus;
    bool json;
    double period; /* seconds; 0 for the totals alone */
    FILE *stream;
    const char *path; /* NULL if `stream` is a standard one */
    int error;        /* of the first write that failed; nothing is written after it */
    unsigned intervals;
    /* The session as it stood at the end of the last interval. */
    struct total earlier[MAX_EVENTS];
    double earlier_seconds;
    double due; /* when the present interval ends, in the session's seconds */
};

/* Reads the argument of -I. */
int recorder_set_period(struct recorder *recorder, const char *milliseconds);
/* Without a path, JSON goes to stdout and the table to stderr. "-" is stdout. */
int recorder_open(struct recorder *recorder, const char *path);
/* How long to wait before the next recorder_poll. */
double recorder_wait(const struct recorder *recorder, const struct session *session, double now);
/* Polls the session, and writes the interval if it is over. */
void recorder_poll(struct recorder *recorder, struct session *session, double now);
/* For a session that is closed: writes the last interval and the totals. */
void recorder_finish(struct recorder *recorder, const struct session *session);
/* Fails if anything was not written. */
int recorder_close(struct recorder *recorder);
