/* When perf stops a counter it clears only the enable bit, and leaves the rest of the event select
 * behind: 0x130076 for the watchdog on AMD. likwid and PCM take such a counter to be in use. */
#pragma once

#include "compile/plan.h"
#include "util/registers.h"

/* Zeroes what perf left, on these CPUs, in the control registers that the plan grants. A register
 * that cannot be read or written, as under lockdown, is passed over without a message. */
void leftovers_clear(const struct plan *plan, const struct cpuset *cpus,
                     struct registers *registers);
