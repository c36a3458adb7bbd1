/* What a plan needs of the counters that it shares with the kernel's perf. */
#pragma once

#include "compile/plan.h"

/* Whether the rule lets a user start a counter. */
bool rule_programs_counters(const struct plan_rule *rule);
/* Whether the watchdog's counter is in the way: some grant can start counters, or reserves CPUs. */
bool plan_needs_counters(const struct plan *plan);
/* The CPUs, online or not, that any grant reserves. */
struct cpuset plan_reserved_cpus(const struct plan *plan);
/* Those that one temporary grant reserves. With an empty id, those of the policy's own grants. */
struct cpuset plan_cpus_reserved_by(const struct plan *plan, const char *job);
