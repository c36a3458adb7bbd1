/* The NMI watchdog, which runs one of perf's counters on every CPU. */
#pragma once

#include <stdbool.h>

/* These two need no privilege. A kernel without the watchdog has it off. */
bool watchdog_is_on(void);
/* Whether msrgate turned it off and has yet to turn it on. Root may have done so meanwhile. */
bool watchdog_is_paused(void);

/* The rest need the gate's lock. They say what they did, and why they could not. */

/* Does nothing if the watchdog is off. */
int watchdog_pause(void);
/* Does nothing unless it is paused. */
int watchdog_resume(void);
/* Starts the watchdog anew if it is on, for CPUs where a reservation kept it from starting. */
int watchdog_restart(void);
