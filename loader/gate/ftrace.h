/* The kernel calls the gate's programs through ftrace, and kernel.ftrace_enabled=0 unhooks them.
 * While they are attached, they let nobody open that setting for writing. */
#pragma once

#include <stdbool.h>

#define FTRACE_IS_OFF "kernel.ftrace_enabled is 0"

/* Needs no privilege. */
bool ftrace_is_off(void);
/* These two fail, and say why. The second is for when the programs have been attached. */
int ftrace_check_on(void);
int ftrace_check_stays_on(void);
