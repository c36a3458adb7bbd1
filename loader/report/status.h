/* What `status` prints: the policy in force, the gate's counts and the counters' owners. */
#pragma once

#include "gate/gate.h"

/* `warning` may be NULL. */
int status_print(const struct gate *gate, const char *warning, bool json);
