/* Loading, upgrading and removing the gate. Each can be killed at any point, and run again. */
#pragma once

#include "gate/gate.h"

/* Takes the lock, loads the msr module, and opens the running gate if there is one. */
int gate_prepare(struct gate *gate);
/* After gate_prepare: loads or upgrades the programs, then applies the plan and takes it over. */
int gate_load(struct gate *gate, struct plan *plan);
int gate_unload(bool force);
/* Catches up with CPUs that came online, and with an msr module that was loaded anew. */
int gate_hotplug(const struct cpuset *cpus);
