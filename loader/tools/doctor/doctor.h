/* The checks of `doctor`. They change nothing, and tell a user if a check needs root. `plan` is the
 * plan in force, and empty when no gate is loaded. */
#pragma once

#include "compile/plan.h"
#include "tools/doctor/findings.h"

/* The kernel's features, configuration and settings. */
void examine_kernel(struct findings *findings);
void examine_watchdog(struct findings *findings, const struct plan *plan);
void examine_msr_safe(struct findings *findings);
/* Whether a gate is loaded, and its hooks run. `plan_error` is what plan_load returned. Like every
 * command of root's, it mounts the pins again if they were unmounted. */
void examine_gate(struct findings *findings, const struct plan *plan, int plan_error);
void examine_tables(struct findings *findings); /* for root */
/* Whether the policy's files still say what is in force. */
void examine_files(struct findings *findings, const struct plan *plan);
void examine_nodes(struct findings *findings, const struct plan *plan);
/* Programs and processes that reach the device by CAP_SYS_RAWIO. */
void examine_rawio(struct findings *findings, const struct plan *plan);
/* Whether perf is kept off the reserved CPUs. Finds nothing if there are none. */
void examine_reservations(struct findings *findings, const struct plan *plan);
/* Whether the caller has access, and why not. */
void examine_access(struct findings *findings, const struct plan *plan);
