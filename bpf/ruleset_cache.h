/* A descriptor remembers the last rulesets that were found to be granted to its opener, so that the
 * next access can look its rule up without searching the grants. The cache allows nothing: it only
 * proposes a rule, which check_access then judges like any other.
 *
 * Rulesets are numbered anew in each policy, so the cache also holds the policy's generation, and
 * counts as empty under any other. It is one word, so threads that share a descriptor never see
 * the rulesets of one policy with the generation of another. settle_job in cgroups.h begins a
 * generation. */
#pragma once

#include "bpf/policy.h"

#define CACHED_RULESETS 3
#define RULESET_BITS 12
#define GENERATION_SHIFT (CACHED_RULESETS * RULESET_BITS)
#define MAX_GENERATION ((1U << (64 - GENERATION_SHIFT)) - 1)
_Static_assert(MAX_RULESETS == (1 << RULESET_BITS) - 1, "a ruleset fills its field");

INLINE __u64 cache_generation(__u64 cache)
{
    return cache >> GENERATION_SHIFT;
}

/* The rule of the first cached ruleset that lists the register, or NULL. The cache must be of this
 * policy's generation. */
INLINE const struct rule_cell *cached_rule(const struct policy_view *policy, __u64 cache, __u32 msr)
{
    for (__u32 i = 0; i < CACHED_RULESETS; i++) {
        __u64 ruleset = cache >> (i * RULESET_BITS) & MAX_RULESETS;

        if (UNLIKELY(!ruleset))
            return NULL;
        const struct rule_cell *rule = find_rule(policy, ruleset, msr);
        if (LIKELY(rule))
            return rule;
    }
    return NULL;
}

INLINE __u64 empty_cache(const struct policy_view *policy)
{
    return (__u64)policy->header->generation << GENERATION_SHIFT;
}

/* The cache with this ruleset in front, and without its oldest one if it was full. */
INLINE __u64 cache_with(__u64 cache, __u32 ruleset)
{
    const __u64 all_rulesets = (1ULL << GENERATION_SHIFT) - 1;

    if ((cache & MAX_RULESETS) == ruleset)
        return cache;
    return (cache & ~all_rulesets) | ((cache << RULESET_BITS | ruleset) & all_rulesets);
}
