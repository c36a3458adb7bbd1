/* All that differs between two plans for one machine: what their grants give, and what a job would
 * get from each of the site's profiles. A profile that only one plan defines is no difference, or
 * else moving a grant's rules into a new profile would be one. */
#pragma once

#include "compile/difference.h"
#include "cpu/machine.h"

/* It points into both plans, which must outlive it. */
struct comparison {
    struct difference grants;
    struct difference profiles; /* its subjects are of the kind SITE_PROFILE */
    struct plan *offers;        /* what `profiles` points into; one for each side */
};

struct comparison comparison_of(const struct plan *before, const struct plan *after,
                                const struct machine *machine, enum account_key key,
                                enum cpu_ranges ranges);
void comparison_free(struct comparison *comparison);
bool comparison_differs(const struct comparison *comparison);
