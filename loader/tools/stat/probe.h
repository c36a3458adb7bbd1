/* A probe is one register that is polled, and whose increase is added to a total. */
#pragma once

#include "tools/stat/counter.h"
#include "tools/stat/total.h"

struct probe {
    struct total *total;
    unsigned cpu;
    uint32_t msr;
    uint64_t width_mask, last;
    double last_time;
    double lap_seconds;     /* the least time in which the register can wrap around */
    double joules;          /* the energy of one count */
    struct counter counter; /* `control` is NULL for a register that runs freely */
};

/* Needs `total` and `cpu`. Borrows a counter, not among `taken`, if the event needs one. Prints
 * nothing. */
int probe_open(struct probe *probe, const struct pmu *pmu, uint64_t taken);
/* Reads the register; the next poll counts from here. */
void probe_read(struct probe *probe, const struct pmu *pmu, double now);
void probe_poll(struct probe *probe, const struct pmu *pmu, double now);
