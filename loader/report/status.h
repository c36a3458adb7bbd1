/* What `status` prints: the policy in force, the gate's counts and the counters' owners. */
#pragma once

#include "gate/gate.h"
#include "gate/hooks.h"

int status_print(const struct gate *gate, const struct proof *proof, bool json);
