/* From the options of `load` and `apply` to a plan for this machine. */
#pragma once

#include "cli/command.h"
#include "gate/gate.h"

/* The msr driver must be loaded. Without --cpu, the running gate's choice holds. */
int plan_from_options(const struct options *options, const struct gate *gate, struct plan *plan);
/* After a new policy is in force: says so if the NMI watchdog is in its way. */
void warn_of_watchdog(const struct plan *in_force);
