/* The checks of `doctor`. None needs privilege or changes anything. `plan` is the plan in force,
 * and empty when no gate is loaded. */
#pragma once

#include "compile/plan.h"
#include "tools/doctor/findings.h"

/* The kernel's version, configuration and settings. */
void examine_kernel(struct findings *findings);
/* Whether a gate is loaded. Fills in the plan for the checks below. */
void examine_gate(struct findings *findings, struct plan *plan);
void examine_nodes(struct findings *findings, const struct plan *plan);
/* Programs and processes that reach the device by CAP_SYS_RAWIO. */
void examine_rawio(struct findings *findings, const struct plan *plan);
/* Whether the caller has access, and why not. */
void examine_access(struct findings *findings, const struct plan *plan);

/* For `load` and `status`: the NMI watchdog's harm and the fix, or NULL if it is off. */
const char *watchdog_warning(void);
