/* The process that runs beside a tool. It hands out masks, explains refusals and watches the user's
 * counters. `run` itself becomes the tool, so exit status, signals and job control need no passing
 * on. */
#pragma once

/* Starts it, to live as long as this process does, and puts its name in the environment. */
int companion_start(void);
