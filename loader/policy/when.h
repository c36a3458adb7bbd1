/* The key `when`, which limits a grant or a profile to some CPU models and hosts. */
#pragma once

#include "policy/policy.h"

/* The machine that a policy is compiled for. */
struct target {
    const char *cpu; /* as machine_id spells it, as in "GenuineIntel-6-55" */
    const char *host;
};

bool when_matches(const struct when *when, struct target target);
/* The same for the key `cpu` alone. */
bool when_matches_cpu(const struct when *when, const char *cpu);
bool cpu_pattern_matches(const char *pattern, const char *cpu);
/* Whether the pattern has a domain and the host name has none, and nothing else keeps them apart.
 */
bool host_lacks_domain(const char *pattern, const char *host);

/* The conditions of the grants, and then those of the profiles. NULL after the last. */
const struct when *policy_condition(const struct policy *policy, size_t index);
/* Whether the policy's meaning depends on the host name. */
bool policy_names_hosts(const struct policy *policy);
