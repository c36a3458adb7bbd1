/* A tap is one uncore counter that has been borrowed to count memory traffic. */
#pragma once

#include "tools/stat/means.h"
#include "tools/stat/pmu.h"

struct tap {
    unsigned cpu;
    unsigned package; /* its index in total.packages */
    enum direction direction;
    uint32_t select, count, filter;
    uint64_t code;
    uint64_t other_code; /* with which `code` takes turns; or 0 */
    uint64_t bytes;      /* in one count */
    uint64_t width_mask, last;
};

struct taps {
    const struct means *means;
    struct tap *items;
    size_t count;
};

/* Whether the caller may use the means on this CPU. */
bool taps_are_granted(const struct pmu *pmu, const struct means *means, unsigned cpu);
/* Starts counting in the package, die or L3 cache of this CPU. Prints nothing. After a failure,
 * some taps may have been added. */
int taps_open(struct taps *taps, const struct pmu *pmu, unsigned cpu, unsigned package);
/* Stops the counters that still count our events. Reports a failure. */
int taps_close(struct taps *taps, const struct pmu *pmu);

/* The bytes since the last call. -ETIME if the counter has stuck, and another errno if it cannot be
 * read. */
int tap_advance(struct tap *tap, const struct taps *taps, const struct pmu *pmu, uint64_t *bytes);
/* Whether its select still holds our event, and neither perf nor root has come between. */
bool tap_is_ours(const struct tap *tap, const struct taps *taps, const struct pmu *pmu);
