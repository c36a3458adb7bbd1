/* Borrowing one idle performance counter, and giving it back as it was. */
#pragma once

#include "tools/stat/pmu.h"

struct counter {
    unsigned cpu;
    unsigned number; /* as in enum role */
    const struct plan_rule *control, *count, *global;
    uint64_t control_bits; /* this counter's part of the control register */
    uint64_t found_control, found_count;
    uint64_t running_control; /* as read back */
    bool enabled_globally;    /* by us, so it is ours to undo */
};

/* Starts the event on a counter that is idle and not among `taken`. Silent: -EBUSY if all that
 * would do are in use, -EACCES if none is granted. */
int counter_take(const struct pmu *pmu, unsigned cpu, const struct event *event, uint64_t taken,
                 struct counter *counter);
/* Whether it still counts our event: the gate does not bind root or the kernel. */
bool counter_is_ours(const struct pmu *pmu, const struct counter *counter);
int counter_give_back(const struct pmu *pmu, const struct counter *counter);
