/* The narrowest rule that allows some accesses to one register. */
#pragma once

#include "compile/plan.h"
#include "report/events/event.h"

/* Every write sets only bits of `write`, and all bits of `must_set`. */
struct plan_rule narrowest_masks(const struct event *events, size_t count);
/* Those masks as YAML, with bounds around the values that were tried. The caller frees it. */
char *narrowest_text(const struct plan_rule *rule, const struct event *events, size_t count);
