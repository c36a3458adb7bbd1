/* Searching the policy's grants for the rule that fits an access. Pure, like decide.h. */
#pragma once

#include "bpf/decide.h"

#define MAX_GROUPS 65536

/* An access, the groups of its descriptor's opener, and the best rule that has been found. */
struct query {
    struct access access;
    __u64 groups; /* the address of the supplementary groups, which are sorted */
    __u32 group_count;
    __u32 gid;
    __u32 ruleset; /* the one that holds the best rule; 0 if none lists the register */
    __u32 reason;  /* what that rule says of the access */
};

struct search {
    struct policy_view policy;
    struct query *query;
};

/* The verifier should check this loop once, so in the kernel it is a global function. Each file
 * that includes this header defines it, and the linker keeps one of those weak copies. */
#ifdef __bpf__
#define SEARCH_FUNCTION __weak SUBROUTINE
#else
#define SEARCH_FUNCTION static inline
#endif

SEARCH_FUNCTION int in_groups(__u64 groups, __u32 count, __u32 gid)
{
    __u32 passed = 0;

    for (__u32 step = MAX_GROUPS; step; step /= 2) {
        if (passed + step > count)
            continue;
        __u32 candidate = group_at(groups, passed + step - 1);
        if (candidate == gid)
            return 1;
        if (candidate < gid)
            passed += step;
    }
    return 0;
}

INLINE const struct binding_cell *binding_at(const struct policy_view *policy, __u32 index)
{
    const union cell *cell = policy_cell(policy, policy->header->bindings_at + index);

    return cell ? &cell->binding : NULL;
}

/* Whether the binding names the opener, and the descriptor's CPU. */
INLINE bool binding_covers(const struct search *search, const struct binding_cell *binding)
{
    const struct query *query = search->query;
    __u32 cpu = query->access.cpu;

    if (cpu >= search->policy.header->cpu_count)
        return false;
    const union cell *cell = policy_cell(&search->policy, binding->cpus_at + cpu / CPUS_PER_CELL);
    if (!cell || !(cell->cpus[cpu % CPUS_PER_CELL / 64] >> (cpu % 64) & 1))
        return false;
    if (binding->kind == SUBJECT_USER)
        return binding->id == query->access.uid;
    return binding->kind == SUBJECT_GROUP &&
           (binding->id == query->gid || in_groups(query->groups, query->group_count, binding->id));
}

static inline long try_binding(__u32 index, void *context)
{
    const struct search *search = context;
    struct query *query = search->query;
    const struct binding_cell *binding = binding_at(&search->policy, index);

    if (!binding)
        return 0;
    const struct rule_cell *rule = find_rule(&search->policy, binding->ruleset, query->access.msr);
    if (!rule || !binding_covers(search, binding))
        return 0;
    __u32 reason = judge(&search->policy, rule, query->access.operation, &query->access).reason;
    if (reason == REASON_ALLOWED || reason > query->reason) {
        query->reason = reason;
        query->ruleset = binding->ruleset;
    }
    return reason == REASON_ALLOWED;
}

/* Of the rules that are granted to the opener on this CPU, finds one that allows the whole access,
 * or else the one that comes nearest. Rules are never combined. NULL if none lists the register.
 * The query must start with ruleset 0 and REASON_UNLISTED. */
INLINE const struct rule_cell *search_grants(const struct policy_view *policy, struct query *query)
{
    struct search search = {.policy = *policy, .query = query};

    repeat(policy->header->binding_count, try_binding, &search);
    return query->ruleset ? find_rule(policy, query->ruleset, query->access.msr) : NULL;
}
