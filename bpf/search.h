/* Searching the policy's grants for the rule that fits an access. Pure, like decide.h. */
#pragma once

#include "bpf/decide.h"

#define MAX_GROUPS 65536

enum goal {
    FIND_RULE,
    FIND_JOB,
    FIND_GRANT_IN_CGROUP,
};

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
    /* run_query and search_bindings set these. */
    const struct policy_view *policy;
    __u64 goal;
};

/* Whether the id is among at most MAX_GROUPS sorted ones, which lie `stride` bytes apart. */
INLINE bool is_among(__u64 first, __u64 stride, __u64 count, __u32 id)
{
    for (__u64 most = MAX_GROUPS; most && count; most /= 2) {
        const __u64 half = count / 2, middle = id_at(first + half * stride);

        if (middle == id)
            return true;
        /* No branch, since the verifier would follow every way through the halves. */
        const __u64 in_upper_half = opaque(middle - id) >> 63;

        first += in_upper_half * (half + 1) * stride;
        count = (count - in_upper_half) / 2;
    }
    return false;
}

INLINE bool in_group(const struct query *query, __u32 gid)
{
    return gid == query->gid || is_among(query->groups, sizeof(gid), query->group_count, gid);
}

INLINE const struct binding_cell *binding_at(const struct policy_view *policy, __u32 index)
{
    const union cell *cell = policy_cell(policy, policy->header->bindings_at + index);

    return cell ? &cell->binding : NULL;
}

/* Both are addresses, and can be read up to the next multiple of 8 bytes. */
INLINE bool begins_with(__u64 text, __u64 prefix, __u32 length)
{
    for (__u64 words = 0; words < CGROUP_PATH_SIZE / 8; words++, text += 8, prefix += 8) {
        __u64 actual, wanted;

        if (!read_word(text, &actual) || !read_word(prefix, &wanted))
            return false;
        if (length <= 8)
            return !((actual ^ wanted) << (64 - length * 8) % 64);
        if (actual != wanted)
            return false;
        length -= 8;
    }
    return false;
}

INLINE bool names_opener(const struct query *query, const struct binding_cell *binding)
{
    if (binding->kind == SUBJECT_USER)
        return binding->id == query->access.uid;
    /* The gate's proofs must be refused, in whichever control group root runs them. */
    if (binding->kind == SUBJECT_CGROUP)
        return binding->cgroup_length && query->access.uid != SELF_TEST_UID;
    return binding->kind == SUBJECT_GROUP && in_group(query, binding->id);
}

/* Whether the binding names the opener, and the descriptor's CPU. */
INLINE bool binding_covers(const struct query *query, const struct binding_cell *binding)
{
    __u32 cpu = query->access.cpu;

    if (cpu >= query->policy->header->cpu_count)
        return false;
    const union cell *cell = policy_cell(query->policy, binding->cpus_at + cpu / CPUS_PER_CELL);
    if (!cell || !(cell->cpus[cpu % CPUS_PER_CELL / 64] >> (cpu % 64) & 1))
        return false;
    return names_opener(query, binding);
}

/* Whether the opener was in the binding's control group, or below it. Both paths start at the root
 * of the hierarchy, and each name ends with a slash, which no name can contain. A job's
 * path may have been an earlier job's, whose descriptors must not come back to life. */
INLINE bool in_cgroup(const struct query *query, const struct binding_cell *binding)
{
    if (!binding->cgroup_length)
        return true;
    const union cell *path = policy_cell(query->policy, binding->cgroup_at);

    return path && query->cgroup && query->opened >= binding->since &&
           begins_with(query->cgroup, address_of(path), binding->cgroup_length);
}

/* There is one of these three for each goal. Each returns whether the search is over. */

INLINE bool try_rule(struct query *query, const struct binding_cell *binding)
{
    const struct rule_cell *rule = find_rule(query->policy, binding->ruleset, query->access.msr);
    if (!rule || !binding_covers(query, binding))
        return false;
    if (!in_cgroup(query, binding)) {
        if (query->access.operation == OP_READ || rule->flags & RULE_WRITABLE)
            query->elsewhere = true;
        return false;
    }
    __u8 reason = judge(query->policy, rule, query->access.operation, &query->access).reason;
    if (reason == REASON_ALLOWED || reason > query->reason) {
        query->reason = reason;
        query->ruleset = (__u16)binding->ruleset;
    }
    return reason == REASON_ALLOWED;
}

/* Sets query->access.job to the opener's job, the innermost if there are several. */
INLINE bool try_job(struct query *query, const struct binding_cell *binding)
{
    if (!binding->cgroup_length)
        return true;
    if (!binding->job || !names_opener(query, binding) || !in_cgroup(query, binding))
        return false;
    query->access.job = binding->job;
    return true;
}

/* Sets query->reason to REASON_OTHER_CGROUP if the opener has grants on this CPU, but only in other
 * control groups. */
INLINE bool try_grant_in_cgroup(struct query *query, const struct binding_cell *binding)
{
    /* Bindings without a control group come last. They matter here only after a miss. */
    if (!binding->cgroup_length && query->reason == REASON_UNLISTED)
        return true;
    if (!binding_covers(query, binding))
        return false;
    query->reason = in_cgroup(query, binding) ? REASON_ALLOWED : REASON_OTHER_CGROUP;
    return query->reason == REASON_ALLOWED;
}

/* One callback serves all goals, since each takes memory as a SUBROUTINE does. */
static inline long visit_binding(__u32 index, void *context)
{
    struct query *query = context;
    const struct binding_cell *binding = binding_at(query->policy, index);

    if (!binding)
        return 1;
    if (query->goal == FIND_RULE)
        return try_rule(query, binding);
    if (query->goal == FIND_JOB)
        return try_job(query, binding);
    return try_grant_in_cgroup(query, binding);
}

/* Calls `visit` with the index of each binding, until it returns 1. */
INLINE void run_query(const struct policy_view *policy, struct query *query,
                      long (*visit)(__u32 index, void *query))
{
    query->policy = policy;
    /* Linux 6.1 follows only the first round of a bpf_loop. If it knew the fields' first values, it
     * would take branches that only later rounds reach for dead code, and remove them. */
    hide_from_verifier(query, offsetof(struct query, policy));
    repeat(policy->header->binding_count, visit, query);
}

INLINE void search_bindings(const struct policy_view *policy, struct query *query, enum goal goal)
{
    query->goal = goal;
    run_query(policy, query, visit_binding);
}

/* Of the rules that are granted to the opener on this CPU, finds one that allows the whole access,
 * or else the one that comes nearest. Rules are never combined. If it returns NULL, query->reason
 * says why. The query must start with REASON_UNLISTED, and with ruleset and `elsewhere` 0. */
INLINE const struct rule_cell *search_grants(const struct policy_view *policy, struct query *query)
{
    search_bindings(policy, query, FIND_RULE);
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
