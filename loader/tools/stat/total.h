/* One event's sum over its CPUs, or why there is none. */
#pragma once

#include "tools/stat/events.h"
#include "util/cpuset.h"

enum total_state {
    TOTAL_COUNTED,
    TOTAL_UNSUPPORTED,
    TOTAL_NO_COUNTERS,
    TOTAL_NOT_GRANTED,
    TOTAL_UNCORE_NOT_GRANTED,
    TOTAL_BUSY,
    TOTAL_UNREADABLE,
    TOTAL_WRITES_REFUSED,
    TOTAL_TAKEN_OVER,
    TOTAL_WRAPS_MISSED, /* this process was held up so long that a wrap may be lost */
};

#define MAX_PACKAGES 32

struct package_traffic {
    unsigned number;
    uint64_t bytes;
};

struct total {
    struct event event;
    enum total_state state;
    unsigned faulty_cpu;
    unsigned obstacles; /* the set of enum obstacle behind `state`, as far as it is known */
    struct cpuset cpus; /* on which it is counted */
    uint64_t count;
    double joules;
    /* For memory traffic, whose `count` is in bytes. */
    const struct means *means;
    struct package_traffic packages[MAX_PACKAGES];
    unsigned package_count;
};

/* For an errno of borrowing a counter, other than EACCES. */
enum total_state total_state_after(int error);
/* Only the first fault is kept. */
void total_spoil(struct total *total, enum total_state state, unsigned cpu);
/* 0 while it is counted. */
int total_error(const struct total *total);
/* Says why it is not counted, and returns total_error. */
int total_report(const struct total *total);

/* "not-granted", as in JSON, and the same for people. */
const char *total_state_word(enum total_state state);
const char *total_state_phrase(enum total_state state);
