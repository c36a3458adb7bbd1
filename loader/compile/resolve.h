/* Turns a policy into a plan for one machine, and lints it on the way. */
#pragma once

#include "compile/plan.h"
#include "policy/policy.h"

/* The kinds of CPU in a machine, and what policy/ says about them. */
struct machine;

/* cpu_id is what --cpu was given; NULL or empty asks CPUID on each CPU. Needs no privilege. */
int machine_open(const char *cpu_id, struct machine **machine);
void machine_close(struct machine **machine);
/* "GenuineIntel-6-55" */
const char *machine_id(const struct machine *machine);

enum purpose {
    RESOLVE_TO_INSPECT, /* perhaps unprivileged or for another machine */
    RESOLVE_TO_EXPORT,  /* the same, but a bound that cannot be read stays, spanning its field */
    RESOLVE_TO_ENFORCE, /* as root, with the msr driver loaded */
};

/* When inspecting with --cpu, the id of an account that only the other machine has. */
#define UNKNOWN_ACCOUNT 0xfffffffeU

/* Fills an empty plan, cpu_id and source included. Reports every fault, then returns BAD_INPUT. */
int resolve_policy(const struct policy *policy, const struct machine *machine, enum purpose purpose,
                   struct plan *plan);
/* Adds profiles ("monitor,energy") for the subject, CPUs and job of `binding`. For a job,
 * registers that a package shares are writable only where binding->cpus holds the whole package. */
int resolve_profiles(const char *profiles, const struct machine *machine,
                     const struct plan_binding *binding, struct plan *plan);
/* The CPUs whose whole package lies within `cpus`. The package of an offline CPU is unknown. */
struct cpuset whole_packages(const struct machine *machine, const struct cpuset *cpus);
