/* `release` for a user: stopping the counters that their tools have left running. */
#pragma once

#include "util/cpuset.h"

/* Stops those of `counters` that the caller owns on these CPUs, and prints a line for each. NULL
 * stands for every CPU that is granted. A caller who has `named` CPUs or a counter, and owns
 * nothing there but meets another user's counter, gets an error. Every failure is reported. */
int stop_own_counters(const struct cpuset *cpus, uint64_t counters, bool named);
