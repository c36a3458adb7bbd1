/* The arithmetic of merging, which replaces the protected bits of a value so that a rule admits it.
 * It looks only at masks, so a value that breaks a bound goes to the kernel as it is, and is
 * refused there. */
#pragma once

#include "tools/preload/protocol.h"
#include "util/order.h"

#include <stdbool.h>

struct rule_range {
    const struct merge_rule *begin, *end;
};

static inline int by_register(const void *left, const void *right)
{
    const struct merge_rule *a = left, *b = right;

    /* The macro ORDER would add five instructions to each step of a write's search. */
    return a->msr < b->msr ? -1 : a->msr > b->msr;
}

static inline struct rule_range rules_for(const struct merge_table *table, uint32_t msr)
{
    const struct merge_rule key = {.msr = msr};
    size_t first = count_below(&key, table->rules, table->count, sizeof(key), by_register);
    size_t end = first;

    while (end < table->count && table->rules[end].msr == msr)
        end++;
    return (struct rule_range){table->rules + first, table->rules + end};
}

static inline bool rule_covers(const struct merge_rule *rule, unsigned cpu)
{
    return rule->first_cpu <= cpu && cpu <= rule->last_cpu;
}

/* Whether the mask admits the value, whatever the register holds. */
static inline bool rule_admits(const struct merge_rule *rule, uint64_t value)
{
    return ((~rule->write & (rule->keep ? UINT64_MAX : value)) | (rule->added & ~value)) == 0;
}

/* Answers for every CPU at once, because finding a descriptor's CPU costs a system call. */
static inline bool merge_needed_anywhere(struct rule_range rules, uint64_t value)
{
    for (const struct merge_rule *rule = rules.begin; rule < rules.end; rule++) {
        if (!rule_admits(rule, value))
            return true;
    }
    return false;
}

static inline bool merge_needed_on(struct rule_range rules, unsigned cpu, uint64_t value)
{
    bool writable = false;

    for (const struct merge_rule *rule = rules.begin; rule < rules.end; rule++) {
        if (!rule_covers(rule, cpu))
            continue;
        if (rule_admits(rule, value))
            return false;
        writable = true;
    }
    return writable;
}

/* Masks of different rules are never combined: the rule that changes the fewest bits is used. */
static inline uint64_t merge_value(struct rule_range rules, unsigned cpu, uint64_t value,
                                   uint64_t current)
{
    uint64_t best = value;
    int fewest = INT32_MAX;

    for (const struct merge_rule *rule = rules.begin; rule < rules.end; rule++) {
        uint64_t merged =
            (value & rule->write) | rule->added | (current & ~rule->write & ~rule->never_kept);
        /* A result that its own rule refuses ranks below every other. */
        int changes = __builtin_popcountll(merged ^ value) +
                      (rule->keep || rule_admits(rule, merged) ? 0 : 65);

        if (rule_covers(rule, cpu) && changes < fewest) {
            best = merged;
            fewest = changes;
        }
    }
    return best;
}
