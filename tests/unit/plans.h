/* Plans for tests. Each `add` replaces *plan with a new one that has one thing more. */
#pragma once

#include "compile/plan.h"

void add_rules(struct plan *plan, const struct plan_grant *grant, const struct plan_rule *rules,
               size_t count);
void add_kept(struct plan *plan, struct plan_kept kept);
void save_plan(const struct plan *plan, const char *path);
