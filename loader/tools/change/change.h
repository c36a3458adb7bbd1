/* Every change of the plan in force goes through here: the plan is completed, laid out as an image,
 * and published. All of these functions need the gate's lock. */
#pragma once

#include "gate/gate.h"

/* Puts `next` in force, whole or not at all, and matches the device nodes to it. */
int change_plan(struct gate *gate, const struct plan *next);
/* The same, but the nodes stay as they are. */
int change_kernel(struct gate *gate, const struct plan *next);
/* Tells the gate where new CPUs lie, and matches the device nodes to the plan in force. */
int change_nodes(const struct gate *gate);
/* Fails, and says so, if the running gate would take a grant to hold in every control group. */
int change_check_cgroups(const struct gate *gate);
/* Records a plan of plan_restating, and leaves the kernel's policy alone if it can. */
int change_restate(struct gate *gate, struct plan *next);
/* Reads the kept values that the plan lacks. The caller frees them. */
int change_read_kept(const struct plan *plan, struct plan_kept **readings, size_t *count);
/* Replaces the policy with a freshly compiled one (see plan_replacing), and opens a closed gate. */
int change_policy(struct gate *gate, const struct plan *fresh);
/* Every command that changes the plan ends with this, whether it succeeded or not. It gives back to
 * perf whatever gate->plan does not need, including what was taken for an earlier plan or by a
 * command that was killed. When the gate is being removed, gate->plan is empty. Returns the
 * command's `error`, if it had one. */
int change_settle(const struct gate *gate, int error);
