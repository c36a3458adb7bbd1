/* "Making room" takes from the kernel's perf what a plan needs: the NMI watchdog's counter, and
 * reserved CPUs. It happens before the plan is published. Afterwards, perf_give_back returns
 * whatever the plan in force does not need. That one call therefore serves to end a grant, to undo
 * a change that failed, and to clean up after a command that was killed. All of these functions
 * need the gate's lock. */
#pragma once

#include "compile/plan.h"

/* Makes room for a plan that adds the temporary grant `job`, or that has a new policy if `job` is
 * empty. Fails if a reservation of that grant or policy cannot be made, unless the policy in
 * force has it too. If the watchdog cannot be
 * paused, it only warns. */
int perf_make_room(const struct plan *in_force, const struct plan *next, const char *job);
/* Makes room again on CPUs that came online, or have lost their reservation. A failure is only a
 * warning. */
void perf_regain_room(const struct plan *in_force, const struct cpuset *cpus);
struct lost_room {
    bool watchdog;              /* is on, and should be paused */
    struct cpuset reservations; /* online CPUs that should be held, and are not */
};

/* What perf_regain_room would take. Changes nothing. */
int perf_find_lost_room(const struct plan *in_force, struct lost_room *lost);
/* Gives back all that this plan does not need. What fails is reported, and tried again next time.
 */
void perf_give_back(const struct plan *in_force);
