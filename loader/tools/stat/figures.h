/* What follows from the counts: instructions per cycle, GHz, watts and rates of misses. */
#pragma once

#include "tools/stat/session.h"

#define MAX_FIGURES 2

struct figure {
    const char *key;   /* in JSON */
    const char *words; /* what follows the number in the table */
    double value;
};

struct figures {
    struct figure list[MAX_FIGURES];
    size_t count;
};

/* The figures that stand beside one of the session's totals. One is left out if a count that it
 * needs is missing, or if it would divide by zero. */
struct figures figures_of(const struct session *session, const struct total *total);

static inline double gb_per_second(const struct session *session, uint64_t bytes)
{
    return (double)bytes / session->seconds / 1e9;
}
