/* How the NMI watchdog stands with a plan, for the commands that report it. No privilege. */
#pragma once

#include "compile/plan.h"

/* "on", "off", or "paused" if it is off by msrgate's doing. */
const char *watchdog_state(void);

struct watchdog_trouble {
    const char *message; /* NULL if all is as it should be */
    const char *fix;
};

/* `plan` is the plan in force, and empty when no gate is loaded. */
struct watchdog_trouble watchdog_trouble(const struct plan *plan);
/* The same in one line, or NULL. The caller frees it. */
char *watchdog_warning(const struct plan *plan);
