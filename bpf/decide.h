/* The decision: whether a policy allows one access. It reads nothing but its arguments, and the
 * loader compiles it too, so `explain` and the kernel cannot disagree.
 *
 * The includer supplies:
 *   const union cell *policy_cell(void *policy, __u32 index), NULL when out of range
 *   __u32 group_at(__u64 groups, __u32 index)
 *   void repeat(__u32 times, long (*step)(__u32 index, void *search), void *search)
 *   SUBROUTINE, how to define a function that is not inlined */
#pragma once

#include "bpf/query.h"

#include <stddef.h>

#define MAX_GROUPS 65536

struct search {
    void *policy;
    const struct policy_header *header;
    struct query *query;
};

/* Two probes at most, wherever in the 32 bits the register lies. */
INLINE const struct rule_cell *find_rule(void *policy, const struct policy_header *header,
                                         __u64 ruleset, __u32 msr)
{
    __u64 key = ruleset << 32 | msr;
    const union cell *cell = policy_cell(policy, rule_slot(header, key, 0));

    if (LIKELY(cell && cell->rule.key == key))
        return &cell->rule;
    cell = policy_cell(policy, rule_slot(header, key, 1));
    return cell && cell->rule.key == key ? &cell->rule : NULL;
}

/* What the bits outside the rule's mask must be. */
INLINE int find_protected_bits(void *policy, const struct rule_cell *rule, __u32 cpu, __u64 *bits)
{
    *bits = 0;
    if (!rule->kept_at)
        return 1;
    const union cell *cell = policy_cell(policy, rule->kept_at + cpu / KEPT_PER_CELL);
    if (!cell || !(cell->kept.known >> (cpu % KEPT_PER_CELL) & 1))
        return 0;
    *bits = cell->kept.value[cpu % KEPT_PER_CELL];
    return 1;
}

/* For a writable rule. */
INLINE struct verdict judge_value(void *policy, const struct rule_cell *rule, __u32 cpu,
                                  __u64 value)
{
    __u64 protected_bits;

    if (LIKELY((rule->flags & RULE_MASK_ONLY) && (value | rule->write) == rule->write))
        return (struct verdict){.reason = REASON_ALLOWED};
    if (!find_protected_bits(policy, rule, cpu, &protected_bits))
        return (struct verdict){.reason = REASON_KEEP_UNKNOWN};
    __u64 changed = (value ^ protected_bits) & ~rule->write;
    if (changed)
        return (struct verdict){.reason = REASON_BITS, .bits = changed};
    if (rule->must_set & ~value)
        return (struct verdict){.reason = REASON_MISSING_BITS, .bits = rule->must_set & ~value};

    for (__u32 i = 0; i < MAX_BOUNDS && i < rule->bound_count; i++) {
        const union cell *cell = policy_cell(policy, rule->bounds_at + i);
        if (!cell)
            return (struct verdict){.reason = REASON_BOUND};

        const struct bound *bound = &cell->bound;
        __u64 field = (value & bound->mask) >> bound->shift;
        if (field < bound->min || field > bound->max)
            return (struct verdict){
                .reason = REASON_BOUND, .bits = bound->mask, .min = bound->min, .max = bound->max};
    }
    return (struct verdict){.reason = REASON_ALLOWED};
}

INLINE struct verdict judge(void *policy, const struct rule_cell *rule, const struct query *query)
{
    if (query->operation == OP_READ || (rule->flags & RULE_ANY_VALUE))
        return (struct verdict){.reason = REASON_ALLOWED};
    if (!(rule->flags & RULE_WRITABLE))
        return (struct verdict){.reason = REASON_READ_ONLY};
    if (query->value_state != VALUE_FIXED)
        return (struct verdict){.reason = REASON_NEEDS_RUN};
    return judge_value(policy, rule, query->opener.cpu, query->value);
}

/* Judges by one rule of a ruleset that applies, and returns whether that ends the search. One rule
 * must allow the whole access; of the refusals, the nearest miss is kept. */
INLINE int try_rule(const struct search *search, __u32 ruleset, const struct rule_cell *rule)
{
    struct query *query = search->query;
    struct verdict verdict = judge(search->policy, rule, query);
    int settled = verdict.reason == REASON_ALLOWED ||
                  (verdict.reason == REASON_NEEDS_RUN && query->value_state == VALUE_UNREAD);
    if (settled || verdict.reason > query->verdict.reason) {
        query->verdict = verdict;
        query->ruleset = ruleset;
    }
    if (!settled)
        return 0;
    query->rule_flags = rule->flags;
    query->role = rule->role;
    query->counter = rule->counter;
    query->ticket = ticket_with(query->ticket, ruleset);
    return 1;
}

/* The kernel keeps supplementary groups sorted. */
SUBROUTINE int in_groups(__u64 groups, __u32 count, __u32 gid)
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

INLINE int binding_covers(const struct search *search, const struct binding_cell *binding)
{
    const struct opener *opener = &search->query->opener;
    __u32 cpu = opener->cpu;

    if (cpu >= search->header->cpu_count)
        return 0;
    const union cell *cell = policy_cell(search->policy, binding->cpus_at + cpu / CPUS_PER_CELL);
    if (!cell || !(cell->cpus[cpu % CPUS_PER_CELL / 64] >> (cpu % 64) & 1))
        return 0;
    if (binding->kind == SUBJECT_USER)
        return binding->id == opener->uid;
    return binding->kind == SUBJECT_GROUP &&
           (binding->id == opener->gid ||
            in_groups(opener->groups, opener->group_count, binding->id));
}

static long try_binding(__u32 index, void *context)
{
    const struct search *search = context;
    const union cell *cell = policy_cell(search->policy, search->header->bindings_at + index);

    if (!cell || cell->binding.kind == SUBJECT_EXEMPT)
        return 0;
    __u32 ruleset = cell->binding.ruleset;
    const struct rule_cell *rule =
        find_rule(search->policy, search->header, ruleset, search->query->msr);
    if (!rule || !binding_covers(search, &cell->binding))
        return 0;
    return try_rule(search, ruleset, rule);
}

/* Sets query->verdict. The ticket saves a search of all grants; it never changes whether the
 * access is allowed. */
INLINE void decide(void *policy, const struct policy_header *header, struct query *query)
{
    struct search search = {.policy = policy, .header = header, .query = query};

    query->verdict = (struct verdict){.reason = REASON_UNLISTED};
    if (ticket_generation(query->ticket) != header->generation)
        query->ticket = empty_ticket(header);
    for (__u32 i = 0; i < TICKET_RULESETS; i++) {
        __u32 ruleset = ticket_ruleset(query->ticket, i);
        if (!ruleset)
            break;
        const struct rule_cell *rule = find_rule(policy, header, ruleset, query->msr);
        if (rule && try_rule(&search, ruleset, rule))
            return;
    }
    repeat(header->binding_count, try_binding, &search);
}
