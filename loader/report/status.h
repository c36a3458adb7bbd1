/* What `status` prints: the policy in force, the gate's counts and the counters' owners. */
#pragma once

#include "gate/gate.h"

int status_print(const struct gate *gate, bool json);
