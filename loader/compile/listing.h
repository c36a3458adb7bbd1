/* A plan's rules in msr-safe's terms: one write mask for each register. */
#pragma once

#include "compile/plan.h"

/* The masks of several rules are never combined, so each of these is that of one rule. */
struct listed {
    uint32_t msr;
    uint64_t free_mask;   /* the widest within which every value is allowed */
    uint64_t widest_mask; /* counting rules with bounds or required bits too */
};

/* Sorted by register. */
struct listing {
    struct listed *items;
    size_t count;
};

#define ON_ANY_CPU MAX_CPUS

/* What is granted to `who`, or to anybody if that is NULL. */
struct listing listing_of(const struct plan *plan, const struct identity *who, unsigned cpu);
void listing_free(struct listing *listing);
/* What reading msr-safe's allowlist device would give. The caller frees it. */
char *listing_format(const struct plan *plan, const struct identity *who);

static inline bool rule_is_plain_mask(const struct plan_rule *rule)
{
    return rule->writable && rule->write && !rule->bound_count && !rule->must_set;
}
