/* What a confined user can learn from the gate about one CPU. The questions are those of
 * bpf/ask.h. Nothing here prints. */
#pragma once

#include "bpf/ask.h"
#include "util/registers.h"

#include <stdbool.h>

#define EVERY_COUNTER \
    (((1ULL << GENERAL_COUNTERS) - 1) | ((1ULL << FIXED_COUNTERS) - 1) << FIRST_FIXED_COUNTER)

/* Sets of counters have one bit for each, numbered as in enum role. */
#define FOR_EACH_COUNTER(counter, set)                                                         \
    for (unsigned(counter) = 0; (counter) < FIRST_FIXED_COUNTER + FIXED_COUNTERS; (counter)++) \
        if ((set) >> (counter)&1)

/* A set of enum counter_state, or a negative errno if no gate answers, as for root. */
int ask_counter_state(struct registers *registers, unsigned cpu, unsigned counter);
/* Those of `counters` that are in any of these states. None if no gate answers. */
uint64_t ask_counters_in(struct registers *registers, unsigned cpu, uint64_t counters, int states);
/* The gate's count of takeovers, to compare with a later one. A negative errno if no gate
 * answers. */
int ask_takeovers(struct registers *registers, unsigned cpu);
/* How many counters perf spoiled between two readings. 0 if either of them failed. */
unsigned takeovers_between(int earlier, int later);
/* What the gate would say to an access through this descriptor. Fails as msr_ask does. */
int ask_trial(int fd, struct trial trial, struct trial_result *result);
