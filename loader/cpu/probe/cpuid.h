/* What CPUID says about the CPU on which this thread is running (see hardware.on_each_cpu). */
#pragma once

#include "cpu/probe/hardware.h"

struct cpu_model {
    char vendor[16];
    unsigned family, number;
};

struct cpu_model probe_model(const struct hardware *hardware);
/* `features` is what the vendor alone implies. `model` is NULL if the catalog lacks it. */
struct core probe_core(const struct hardware *hardware, feature_set features,
                       const struct model *model);
