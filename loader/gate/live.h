/* Keeping LIVE_PLAN_PATH, the users' copy of the plan in force. Nothing is enforced or derived from
 * it, so a failure to write it never holds a change back. Both functions need the gate's lock. */
#pragma once

#include "compile/plan.h"

/* Makes the copy match this plan, if it does not yet. If it cannot, it says so, and marks the copy
 * as out of date. */
int live_update(const struct plan *in_force);
/* Likewise marks a copy that it cannot remove. The mark lasts only while PIN_ROOT is mounted. */
int live_remove(void);
