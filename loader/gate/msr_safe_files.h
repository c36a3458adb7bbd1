/* Plain files that stand in for msr-safe's allowlist and version devices. Nothing is enforced or
 * derived from them, so a failure to write them is a warning, and holds no change back. */
#pragma once

#include "compile/plan.h"

bool msr_safe_is_loaded(void);
/* Makes them show this plan. If the real module is loaded, it removes them instead. */
void msr_safe_files_update(const struct plan *plan);
bool msr_safe_files_are_right(const struct plan *plan);
/* Leaves the real module's nodes alone. */
int msr_safe_files_remove(void);
