/* Turns a policy into a plan for one machine, and lints it on the way. */
#pragma once

#include "compile/resolver.h"
#include "policy/accounts.h"
#include "util/words.h"

/* Reports every fault, then returns BAD_INPUT and leaves *plan alone. */
int resolve_policy(const struct policy *policy, const struct accounts *accounts,
                   const struct machine *machine, enum purpose purpose, struct plan *plan);
/* Makes *next from the old plan and one more grant, of profiles such as "monitor,energy", which may
 * be the old plan's own. A job may write a register that several CPUs share only if it has all of
 * those CPUs. */
int resolve_profiles(const struct plan *old, const struct plan_grant *record, const char *profiles,
                     const struct machine *machine, struct plan *next);
/* The same, and on `read_cpus` the job may read those of its registers that tell of no counter. */
int resolve_job(const struct plan *old, const struct plan_grant *record, const char *profiles,
                const struct cpuset *read_cpus, const struct machine *machine, struct plan *next);
/* What a job would get from each of these site profiles: a plan with one grant for each, of the
 * kind SITE_PROFILE. A profile that cannot be used gives nothing. Prints nothing. */
struct plan resolve_offers(const struct plan *plan, struct words names,
                           const struct machine *machine);
