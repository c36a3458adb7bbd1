/* Monitors in the kernel's form, and what they keep from one plan to the next. */
#pragma once

#include "compile/plan.h"
#include "policy/policy.h"

/* Ignores register_name and user_name: the caller puts their numbers in `msr` and `user`. */
struct plan_monitor monitor_compile(const struct policy_monitor *written);
/* A monitor of `fresh` as it goes into force after `old`. If `old` has the same definition under
 * the same name, it keeps that one's id, and so its counts, and stays enabled or disabled. */
struct plan_monitor monitor_carried_over(const struct plan *fresh,
                                         const struct plan_monitor *monitor,
                                         const struct plan *old);
/* Gives each monitor whose id is 0 an id that none has had, and a tally that no other uses. */
void number_monitors(struct plan_monitor *monitors, size_t count, uint32_t generation);
