/* The companion is a process that runs beside a tool. It sends write masks to the preloaded
 * library, explains refusals and watches the user's counters. `run` itself execs the tool, so it
 * need not pass on the exit status, signals or job control. */
#pragma once

/* Starts the companion, which lives as long as this process does, and puts the name of its socket
 * in the environment. */
int companion_start(void);
