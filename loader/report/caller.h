/* This process as the running gate sees it, and the policy in force. Finding that out needs no
 * privilege, and makes no access that is counted or logged. */
#pragma once

#include "report/inspection.h"

#define OLD_GATE_NOTE                                                                              \
    "the running gate is of an older release, and cannot tell of lockouts, kept bits or counters " \
    "in use until root runs `msrgate load`"

struct caller {
    struct inspection in_force;
    struct identity who; /* in the initial user namespace, wherever the gate can tell */
    struct cpuset online;
    unsigned first_cpu; /* whose device the caller can open; otherwise 0 */
    int open_error;     /* why no device can be opened; otherwise 0 */
    bool confined;      /* false for root and the exempt, if they hold CAP_SYS_RAWIO */
    bool gate_answers;  /* a gate of layout 2 does not */
    bool locked_out;
};

/* Reports a failure; -ENOENT if no gate is loaded. Close the caller after a failure too. */
int caller_open(struct caller *caller);
void caller_close(struct caller *caller);

/* Only the caller's `who`. It opens a device only if a namespace makes that necessary. */
struct identity caller_identity(const struct plan *plan);

/* Says that a CPU's device gave this errno, and what to do. Free the string. */
char *describe_open_error(unsigned cpu, int error);
