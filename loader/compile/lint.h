/* The linter: what a site's own rule would expose. Each function returns NULL if it finds nothing,
 * or else words that the caller frees. */
#pragma once

#include "compile/plan.h"
#include "cpu/machine.h"

/* What makes the rule an error unless it is marked `unsafe`. */
char *describe_danger(const struct machine *machine, const struct plan_rule *rule);
/* What deserves a warning: a lesser hazard, or a write that is not known to be harmless. */
char *describe_doubt(const struct machine *machine, const struct plan_rule *rule);
