/* The linter: what a site's own rule would expose. Callers free the strings. */
#pragma once

#include "compile/plan.h"
#include "cpu/machine.h"

/* What a rule would expose that the linter wants marked `unsafe`; NULL if nothing. */
char *describe_danger(const struct machine *machine, const struct plan_rule *rule);
