/* Takes from the kernel's perf what a plan needs, and gives it back: the NMI watchdog's counter,
 * and reserved CPUs. Room is made before a plan is published, and given back by the plan in force.
 * So a failed change is undone, and a killed command mended, by the same call that ends a grant.
 * All of these need the gate's lock. */
#pragma once

#include "compile/plan.h"

/* For a plan that brings this temporary grant, or a new policy if `job` is empty. Fails if one of
 * the newcomer's reservations cannot be had. A watchdog that cannot be paused gets a warning. */
int perf_make_room(const struct plan *next, const char *job);
/* For CPUs that came online, or have lost their reservation. It only warns. */
void perf_regain_room(const struct plan *in_force, const struct cpuset *cpus);
/* Gives back all that this plan does not need. What fails is reported, and tried again next time.
 */
void perf_give_back(const struct plan *in_force);
