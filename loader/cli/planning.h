/* From the options of `load`, `apply` and `check` to a policy, and to a plan for this machine. */
#pragma once

#include "cli/command.h"
#include "gate/gate.h"
#include "report/inspection.h"

/* The policy of --policy, or of --group with --profile. */
int policy_from_options(const struct options *options, enum trust trust, struct policy *policy);
/* The msr driver must be loaded. Without --cpu, this uses the --cpu that the running gate was
 * given, if any. */
int plan_from_options(const struct options *options, const struct gate *gate,
                      struct inspection *fresh);
/* Warns if the NMI watchdog is in the way of a policy that has just come into force. */
void warn_of_watchdog(const struct plan *in_force);
