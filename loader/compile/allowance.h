/* An allowance is what one rule allows, in a normal form that is the same however the rule was
 * spelt. */
#pragma once

#include "compile/plan.h"

/* How to take the rules whose bounds are a range that the CPU reports, as in the profile `power`,
 * and those for boxes whose number it reports. Only root can read these, and only on the machine
 * itself. */
enum cpu_ranges {
    RANGES_AS_READ,    /* as the numbers in the plan */
    RANGES_AS_WRITTEN, /* as "whatever the CPU reports": equal to itself, and to nothing else */
};

struct allowance {
    struct plan_rule rule; /* first_bound is 0; origin and line play no part in comparisons */
    struct bound *bounds;  /* sorted, with no field twice */
};

struct allowance allowance_of(const struct plan *plan, const struct plan_rule *rule,
                              enum cpu_ranges ranges);
void allowance_free(struct allowance *allowance);

/* A total order, by register first. 0 means that the two are the same. */
int allowance_order(const struct allowance *a, const struct allowance *b);
/* For two allowances of one register. True only if `wide` allows every access that `narrow` does,
 * whatever values are kept. It compares field by field, so it can miss a cover that rests on
 * overlapping fields. */
bool allowance_covers(const struct allowance *wide, const struct allowance *narrow);
