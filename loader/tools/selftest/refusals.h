/* The steps of the self-test that the gate must refuse. Each would do no harm if it got through. */
#pragma once

#include "tools/selftest/bench.h"

/* `cpus` are CPUs on which the user has a grant. There must be at least one. */
void test_refusals(struct bench *bench, const struct cpuset *cpus);
