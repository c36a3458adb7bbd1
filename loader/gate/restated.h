/* An `apply` that changes no meaning leaves the policy's map alone, and with it the plan in that
 * map. If the rules' files and lines have moved, it stores the new plan in a file instead. That
 * file stands in for the plan of one map, and is ignored once another is in force. If the file is
 * lost, reports name the earlier lines. All of these functions need the gate's lock. */
#pragma once

#include "gate/gate.h"

/* `plan` must describe the image in force. On success gate->plan equals it, and the caller only
 * frees it. */
int gate_restate(struct gate *gate, struct plan *plan);
/* Replaces *plan, which is that of the map in force, if it has been restated. */
void restated_read(const struct gate *gate, struct plan *plan);
void restated_remove(void);
