#include "compile/allowance.h"

#include "compile/kept.h"
#include "util/memory.h"
#include "util/order.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int bound_order(const void *left, const void *right)
{
    const struct bound *a = left, *b = right;

    return ORDER(a->mask, b->mask) ?: ORDER(a->min, b->min) ?: ORDER(a->max, b->max);
}

static void add_bound(struct allowance *allowance, const struct bound *bound)
{
    for (size_t i = 0; i < allowance->rule.bound_count; i++) {
        struct bound *same = &allowance->bounds[i];

        if (same->mask == bound->mask) {
            same->min = MAX(same->min, bound->min);
            same->max = MIN(same->max, bound->max);
            return;
        }
    }
    *APPEND(allowance->bounds, allowance->rule.bound_count) = *bound;
}

/* A bound that excludes no value still makes the gate look at the value, which it cannot do for
 * every process. That is a difference only if nothing else makes it look. */
static bool bound_matters(const struct plan_rule *rule, const struct bound *bound)
{
    return bound->min || bound->max < bound->mask >> bound->shift || rule->write == UINT64_MAX;
}

struct allowance allowance_of(const struct plan *plan, const struct plan_rule *rule,
                              enum cpu_ranges ranges)
{
    struct allowance allowance = {
        .rule = {.msr = rule->msr, .origin = rule->origin, .line = rule->line}};
    struct plan_rule *normal = &allowance.rule;

    if (rule->cpu_range && ranges == RANGES_AS_WRITTEN) {
        normal->writable = normal->cpu_range = true;
        return allowance;
    }
    if (!rule->writable)
        return allowance;
    normal->writable = true;
    normal->write = rule->write;
    normal->must_set = rule->must_set;
    normal->keep = rule_keeps_bits(rule);
    normal->role = rule->role;
    normal->counter = rule->role ? rule->counter : 0;
    for (size_t i = 0; i < rule->bound_count; i++) {
        if (bound_matters(rule, &plan->bounds[rule->first_bound + i]))
            add_bound(&allowance, &plan->bounds[rule->first_bound + i]);
    }
    if (allowance.bounds)
        qsort(allowance.bounds, normal->bound_count, sizeof(struct bound), bound_order);
    return allowance;
}

void allowance_free(struct allowance *allowance)
{
    free(allowance->bounds);
}

int allowance_order(const struct allowance *a, const struct allowance *b)
{
    const struct plan_rule *x = &a->rule, *y = &b->rule;
    int order = ORDER(x->msr, y->msr) ?: ORDER(x->writable, y->writable);

    order = order ?: ORDER(x->cpu_range, y->cpu_range) ?: ORDER(x->write, y->write);
    order = order ?: ORDER(x->must_set, y->must_set) ?: ORDER(x->keep, y->keep);
    order = order ?: ORDER(x->role, y->role) ?: ORDER(x->counter, y->counter);
    order = order ?: ORDER(x->bound_count, y->bound_count);
    for (size_t i = 0; !order && i < x->bound_count; i++)
        order = bound_order(&a->bounds[i], &b->bounds[i]);
    return order;
}

/* Whether every value that the allowance lets through meets the bound. */
static bool stays_within(const struct allowance *allowance, const struct bound *bound)
{
    const struct plan_rule *rule = &allowance->rule;
    uint64_t lowest = (rule->must_set & bound->mask) >> bound->shift;
    uint64_t highest = ((rule->keep ? UINT64_MAX : rule->write) & bound->mask) >> bound->shift;

    for (size_t i = 0; i < rule->bound_count; i++) {
        if (allowance->bounds[i].mask == bound->mask) {
            lowest = MAX(lowest, allowance->bounds[i].min);
            highest = MIN(highest, allowance->bounds[i].max);
        }
    }
    return lowest >= bound->min && highest <= bound->max;
}

static bool allows_any_value(const struct plan_rule *rule)
{
    return rule->write == UINT64_MAX && !rule->must_set && !rule->bound_count;
}

bool allowance_covers(const struct allowance *wide, const struct allowance *narrow)
{
    const struct plan_rule *outer = &wide->rule, *inner = &narrow->rule;

    if (!inner->writable)
        return true;
    if (outer->cpu_range || inner->cpu_range)
        return outer->cpu_range && inner->cpu_range;
    if (!outer->writable || outer->role != inner->role || outer->counter != inner->counter)
        return false;
    if (allows_any_value(outer) || allows_any_value(inner))
        return allows_any_value(outer);
    if (inner->write & ~outer->write || outer->must_set & ~inner->must_set ||
        (outer->keep != inner->keep && outer->write != UINT64_MAX))
        return false;
    for (size_t i = 0; i < outer->bound_count; i++) {
        if (!stays_within(narrow, &wide->bounds[i]))
            return false;
    }
    return true;
}
