/* Searching the policy's grants for the rule that fits an access. Pure, like decide.h. */
#pragma once

#include "bpf/decide.h"

#define MAX_GROUPS 65536

/* An access, the groups and the control group of its descriptor's opener, and the best rule that
 * has been found. */
struct query {
    struct access access;
    __u64 groups; /* the address of the supplementary groups, which are sorted */
    __u64 cgroup; /* the address of the path of the opener's control group; 0 if unknown */
    __u32 group_count;
    __u32 gid;
    __u32 opened;   /* the generation under which the descriptor was opened */
    __u16 ruleset;  /* the one that holds the best rule; 0 if none lists the register */
    __u8 reason;    /* what that rule says of the access */
    __u8 elsewhere; /* a grant for another control group has a rule for this operation */
};

struct search {
    struct policy_view policy;
    struct query *query;
};

/* The verifier should check these loops once, so in the kernel they are global functions. Each file
 * that includes this header defines them, and the linker keeps one of those weak copies. */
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

/* Both are addresses, and can be read up to the next multiple of 8 bytes. */
SEARCH_FUNCTION int begins_with(__u64 text, __u64 prefix, __u32 length)
{
    for (__u32 words = 0; words < CGROUP_PATH_SIZE / 8; words++, text += 8, prefix += 8) {
        __u64 actual, wanted;

        if (!read_word(text, &actual) || !read_word(prefix, &wanted))
            return 0;
        if (length <= 8)
            return !((actual ^ wanted) << (64 - length * 8) % 64);
        if (actual != wanted)
            return 0;
        length -= 8;
    }
    return 0;
}

INLINE bool names_opener(const struct query *query, const struct binding_cell *binding)
{
    if (binding->kind == SUBJECT_USER)
        return binding->id == query->access.uid;
    /* The gate's proofs must be refused, in whichever control group root runs them. */
    if (binding->kind == SUBJECT_CGROUP)
        return binding->cgroup_length && query->access.uid != SELF_TEST_UID;
    return binding->kind == SUBJECT_GROUP &&
           (binding->id == query->gid || in_groups(query->groups, query->group_count, binding->id));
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
    return names_opener(query, binding);
}

/* Whether the opener was in the binding's control group, or below it. Both paths start at the root
 * of the hierarchy, and each name ends with a slash, which no name can contain. A job's
 * path may have been an earlier job's, whose descriptors must not come back to life. */
INLINE bool in_cgroup(const struct search *search, const struct binding_cell *binding)
{
    if (!binding->cgroup_length)
        return true;
    const union cell *path = policy_cell(&search->policy, binding->cgroup_at);

    return path && search->query->cgroup && search->query->opened >= binding->since &&
           begins_with(search->query->cgroup, address_of(path), binding->cgroup_length);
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
    if (!in_cgroup(search, binding)) {
        if (query->access.operation == OP_READ || rule->flags & RULE_WRITABLE)
            query->elsewhere = true;
        return 0;
    }
    __u8 reason = judge(&search->policy, rule, query->access.operation, &query->access).reason;
    if (reason == REASON_ALLOWED || reason > query->reason) {
        query->reason = reason;
        query->ruleset = (__u16)binding->ruleset;
    }
    return reason == REASON_ALLOWED;
}

/* Of the rules that are granted to the opener on this CPU, finds one that allows the whole access,
 * or else the one that comes nearest. Rules are never combined. If it returns NULL, query->reason
 * says why. The query must start with REASON_UNLISTED, and with ruleset and `elsewhere` 0. */
INLINE const struct rule_cell *search_grants(const struct policy_view *policy, struct query *query)
{
    struct search search = {.policy = *policy, .query = query};

    repeat(policy->header->binding_count, try_binding, &search);
    if (query->elsewhere &&
        (query->reason == REASON_UNLISTED || query->reason == REASON_READ_ONLY)) {
        query->reason = REASON_OTHER_CGROUP;
        return NULL;
    }
    return query->ruleset ? find_rule(policy, query->ruleset, query->access.msr) : NULL;
}

/* What the result of search_grants says of the access. */
INLINE struct verdict verdict_of(const struct policy_view *policy, const struct rule_cell *rule,
                                 const struct query *query)
{
    if (!rule)
        return (struct verdict){.reason = query->reason};
    return judge(policy, rule, query->access.operation, &query->access);
}

static inline long try_job(__u32 index, void *context)
{
    const struct search *search = context;
    const struct binding_cell *binding = binding_at(&search->policy, index);

    if (!binding || !binding->cgroup_length)
        return 1;
    if (!binding->job || !names_opener(search->query, binding) || !in_cgroup(search, binding))
        return 0;
    search->query->access.job = binding->job;
    return 1;
}

/* Sets query->access.job to the opener's job, the innermost if there are several. */
INLINE void search_jobs(const struct policy_view *policy, struct query *query)
{
    struct search search = {.policy = *policy, .query = query};

    repeat(policy->header->binding_count, try_job, &search);
}
