/* Loading, upgrading and removing the gate. Each can be killed at any point, and run again. */
#pragma once

#include "gate/lifecycle.h"

/* After gate_prepare: loads or upgrades the programs, then puts the policy in force. */
int gate_load(struct gate *gate, const struct plan *fresh);
int gate_unload(bool force);
/* Catches up with CPUs that came online, and with an msr module that was loaded anew. */
int gate_hotplug(const struct cpuset *cpus);
