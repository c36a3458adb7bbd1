/* The steps of the self-test that measure something. */
#pragma once

#include "tools/selftest/bench.h"

/* Counts a loop of known length on one of these CPUs, which are of one kind. Moves this thread. */
void test_counting(struct bench *bench, const struct cpuset *cpus);
void test_energy(struct bench *bench, unsigned cpu);
