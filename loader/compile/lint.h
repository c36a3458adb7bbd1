/* The linter finds what a rule that the site wrote would expose. Each describe_ function returns a
 * description, which the caller frees, or NULL if it finds nothing. */
#pragma once

#include "compile/plan.h"
#include "cpu/machine.h"

/* What makes the rule an error unless it is marked `unsafe`. */
char *describe_danger(const struct machine *machine, const struct plan_rule *rule);
/* What deserves a warning: a lesser hazard, or a write that is not known to be harmless. */
char *describe_doubt(const struct machine *machine, const struct plan_rule *rule);
/* The bits of the register that some profile writes on this machine. */
uint64_t harmless_bits(const struct machine *machine, uint32_t msr);
