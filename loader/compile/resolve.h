/* Turns a policy into a plan for one machine, and lints it on the way. */
#pragma once

#include "compile/resolver.h"
#include "policy/policy.h"

/* When inspecting with --cpu, the id of an account that only the other machine has. */
#define UNKNOWN_ACCOUNT 0xfffffffeU

/* Fills an empty plan, cpu_id and source included. Reports every fault, then returns BAD_INPUT. */
int resolve_policy(const struct policy *policy, const struct machine *machine, enum purpose purpose,
                   struct plan *plan);
/* Adds profiles ("monitor,energy") for the subject, CPUs and job of `binding`. For a job,
 * a shared register is writable only where binding->cpus holds all CPUs that share it. */
int resolve_profiles(const char *profiles, const struct machine *machine,
                     const struct plan_binding *binding, struct plan *plan);
