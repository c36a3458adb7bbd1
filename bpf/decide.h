/* Whether one rule allows one access. This reads nothing but its arguments. The loader and the
 * proofs compile it too, so `explain` and the kernel cannot disagree. */
#pragma once

#include "bpf/policy.h"

struct access {
    __u64 value;
    __u32 msr;
    __u32 uid; /* of whoever opened the descriptor, in the initial user namespace */
    __u16 job; /* the number of their job, or 0 */
    __u16 cpu;
    __u8 operation;
    __u8 known;         /* enum known_field: what the log and the monitors may show */
    __u8 value_trusted; /* `value` is what the driver will write; nobody can change that now */
    __u8 value_errno;   /* why it is not, if it was asked for; see read_private_value */
};

/* Who owns the counters that this access starts. */
INLINE __u32 owner_for(const struct access *access)
{
    return access->job ? JOB_OWNER(access->job) : access->uid;
}

/* What the bits outside the rule's mask must be. False if that is not known. */
INLINE bool find_protected_bits(const struct policy_view *policy, const struct rule_cell *rule,
                                __u32 cpu, __u64 *bits)
{
    *bits = 0;
    if (!rule->kept_at)
        return true;
    const union cell *cell = policy_cell(policy, rule->kept_at + cpu / KEPT_PER_CELL);
    if (!cell || !(cell->kept.known >> (cpu % KEPT_PER_CELL) & 1))
        return false;
    *bits = cell->kept.value[cpu % KEPT_PER_CELL];
    return true;
}

INLINE struct verdict judge_bounds(const struct policy_view *policy, const struct rule_cell *rule,
                                   __u64 value)
{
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

/* For a writable rule. */
INLINE struct verdict judge_value(const struct policy_view *policy, const struct rule_cell *rule,
                                  __u32 cpu, __u64 value)
{
    __u64 protected_bits;

    if (!find_protected_bits(policy, rule, cpu, &protected_bits))
        return (struct verdict){.reason = REASON_KEEP_UNKNOWN};
    __u64 changed = (value ^ protected_bits) & ~rule->write;
    if (UNLIKELY(changed))
        return (struct verdict){.reason = REASON_BITS, .bits = changed};
    if (UNLIKELY(rule->must_set & ~value))
        return (struct verdict){.reason = REASON_MISSING_BITS, .bits = rule->must_set & ~value};
    return judge_bounds(policy, rule, value);
}

INLINE struct verdict judge(const struct policy_view *policy, const struct rule_cell *rule,
                            enum operation operation, const struct access *access)
{
    if (!rule)
        return (struct verdict){.reason = REASON_UNLISTED};
    if (operation == OP_READ)
        return (struct verdict){.reason = REASON_ALLOWED};
    if (LIKELY(access->value_trusted && (rule->flags & RULE_MASK_ONLY) &&
               (access->value | rule->write) == rule->write))
        return (struct verdict){.reason = REASON_ALLOWED};
    if (!(rule->flags & RULE_WRITABLE))
        return (struct verdict){.reason = REASON_READ_ONLY};
    if (access->value_trusted)
        return judge_value(policy, rule, access->cpu, access->value);
    if (rule->flags & RULE_ANY_VALUE)
        return (struct verdict){.reason = REASON_ALLOWED};
    return (struct verdict){.reason = REASON_NEEDS_RUN};
}
