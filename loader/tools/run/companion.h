/* The process beside a tool that hands out masks and explains refusals. `run` itself becomes the
 * tool, so exit status, signals and job control need no passing on. */
#pragma once

/* Starts it, to live as long as this process does, and puts its name in the environment. */
int companion_start(void);
