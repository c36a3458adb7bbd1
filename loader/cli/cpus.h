#pragma once

#include "util/cpuset.h"

/* Parses --cpus, which may name only online CPUs. A NULL text means all online CPUs. */
int online_cpus_option(const char *text, struct cpuset *cpus);
