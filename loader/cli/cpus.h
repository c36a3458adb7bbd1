#pragma once

#include "util/cpuset.h"

/* Reads --cpus, which may name only online CPUs. NULL stands for all of them. */
int online_cpus_option(const char *text, struct cpuset *cpus);
