/* The NMI watchdog, which runs one of perf's counters on every CPU. */
#pragma once

#include <stdbool.h>

/* These two need no privilege. If the kernel has no watchdog, it counts as off. */
bool watchdog_is_on(void);
/* Whether msrgate turned it off and has yet to turn it on. Root may have turned it on meanwhile. */
bool watchdog_is_paused(void);

/* The functions below need the gate's lock. They print what they did, or why they failed. */

/* Does nothing if the watchdog is off. */
int watchdog_pause(void);
/* Does nothing unless it is paused. */
int watchdog_resume(void);
/* Starts the watchdog anew if it is on, for CPUs where a reservation kept it from starting. */
int watchdog_restart(void);
