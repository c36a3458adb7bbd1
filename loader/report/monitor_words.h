/* A monitor's definition, in words and as JSON. The monitor is one of the plan's. */
#pragma once

#include "compile/plan.h"

struct json_object;

/* "lockout at 3 matches within 60s". The caller frees both strings. */
char *describe_action(const struct plan *plan, const struct plan_monitor *monitor);
/* All of it in one line, as in "log at 1 match; op write; user alice". */
char *describe_monitor(const struct plan *plan, const struct plan_monitor *monitor);
/* One indented line for each key of `match`. */
void print_predicates(const struct plan_monitor *monitor);
void json_add_monitor(struct json_object *object, const struct plan *plan,
                      const struct plan_monitor *monitor);
