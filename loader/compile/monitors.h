/* Monitors in the kernel's form, and what they keep from one plan to the next. */
#pragma once

#include "compile/plan.h"
#include "policy/policy.h"

/* Ignores register_name and user_name: the caller puts their numbers in `msr` and `user`. */
struct plan_monitor monitor_compile(const struct policy_monitor *written);
/* The name of the monitor that arms this one, or "". */
const char *arming_name(const struct plan *plan, const struct plan_monitor *monitor);
/* Returns a monitor of `fresh` as it will be when `fresh` replaces `old`. If `old` has a monitor
 * with the same name and definition, the new one takes over its id, and with that its counts. It
 * also stays enabled or disabled as it was. */
struct plan_monitor monitor_carried_over(const struct plan *fresh,
                                         const struct plan_monitor *monitor,
                                         const struct plan *old);
/* Gives each monitor whose id is 0 an id that was never used before. It also gets a tally (a slot
 * for its counts in each user's record) that no other monitor uses. */
void number_monitors(struct plan_monitor *monitors, size_t count, uint32_t generation);
