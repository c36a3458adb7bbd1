/* Whether the NMI watchdog's state suits a plan, for the commands that report it. None of this
 * needs privilege. */
#pragma once

#include "compile/plan.h"

/* "on", "off", or "paused" if it was msrgate that turned it off. */
const char *watchdog_state(void);

struct watchdog_trouble {
    const char *message; /* NULL if all is as it should be */
    const char *fix;
};

/* `plan` is the plan in force, and empty when no gate is loaded. */
struct watchdog_trouble watchdog_trouble(const struct plan *plan);
/* The same in one line, or NULL. The caller frees it. */
char *watchdog_warning(const struct plan *plan);
