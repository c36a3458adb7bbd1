/* Borrowing one idle performance counter, and giving it back as it was. */
#pragma once

#include "tools/stat/pmu.h"

#include <errno.h>

struct counter {
    unsigned cpu;
    unsigned number; /* as in enum role */
    const struct plan_rule *control, *count, *global;
    uint64_t control_bits; /* this counter's part of the control register */
    uint64_t found_control, found_count;
    uint64_t running_control; /* as read back */
    bool enabled_globally;    /* we set its bit in the global control, and must clear it */
};

/* The error for a write that the driver itself refused, as it does under lockdown. */
#define WRITES_REFUSED (-EROFS)

/* The counters that could count the event, one bit for each. */
uint64_t suitable_counters(const struct event *event);
/* Starts the event on a counter that is idle and not among `taken`. Prints nothing. Returns -EBUSY
 * if every suitable counter is in use, and -EACCES if none is granted. */
int counter_take(const struct pmu *pmu, unsigned cpu, const struct event *event, uint64_t taken,
                 struct counter *counter);
/* After -EBUSY: who holds the suitable counters, as a set of enum obstacle. */
unsigned counter_obstacles(const struct pmu *pmu, unsigned cpu, const struct event *event,
                           uint64_t taken);
/* Whether its registers still hold our event and let it run. Root, perf and the user's own tools
 * can all change them. */
bool counter_is_running(const struct pmu *pmu, const struct counter *counter);
/* Whether the gate says that our claim has ended, or that perf has disturbed the count. */
bool counter_is_lost(const struct pmu *pmu, const struct counter *counter);
/* Leaves the counter alone if somebody else is using it by now. */
int counter_give_back(const struct pmu *pmu, const struct counter *counter);
/* Stops one of the user's counters, whichever tool started it. Prints nothing. */
int counter_stop(const struct pmu *pmu, unsigned cpu, unsigned number);
