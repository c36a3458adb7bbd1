/* New plans from old ones. The old plan stays as it is, and the caller frees the new one. Those
 * functions that can exceed a limit report it, and then leave *next alone. */
#pragma once

#include "compile/plan.h"

/* What `apply` puts in force: a freshly compiled policy, with the temporary grants of the old plan
 * and the state of its unchanged monitors. Kept values are not carried over. */
int plan_replacing(const struct plan *old, const struct plan *fresh, struct plan *next);
/* For a fresh policy that means the same as the old one: a plan with its files and lines, which
 * also describes the old plan's image. So the monitors' order and the kept values stay. */
int plan_restating(const struct plan *old, const struct plan *fresh, struct plan *next);
/* Adds a grant with rules that need no compiling. `origin` says in reports where they are from. */
int plan_with_grant(const struct plan *old, const struct plan_grant *grant, const char *origin,
                    const struct plan_rule *rules, size_t count, struct plan *next);
/* Drops a temporary grant, and the rules that nothing else uses. */
int plan_without_job(const struct plan *old, const char *job, struct plan *next);
/* A plan that grants nothing. Exempt users stay exempt, because their descriptors were opened
 * unconfined. */
struct plan plan_closed(const struct plan *old);
struct plan plan_without_kept(const struct plan *old, const struct cpuset *cpus);
/* The same plan, with each monitor enabled or disabled as it is now in the kernel (`bank`). */
struct plan plan_with_switches(const struct plan *old, const struct monitor_bank *bank);

/* The last step before the image. It numbers the new monitors, adds the kept values that were just
 * read (see kept_values_lacking), and drops those that no rule needs. */
struct plan plan_completed(const struct plan *old, uint32_t generation,
                           const struct plan_kept *readings, size_t reading_count);
