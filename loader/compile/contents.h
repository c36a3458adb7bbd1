/* What one grant is to give. A site's profile is taken apart, so the grant gets just what it would
 * if the profile's contents were written in it. */
#pragma once

#include "compile/resolver.h"
#include "policy/policy.h"

struct used_profile {
    const struct profile *profile;
    struct place place; /* where the grant names it, or the site's profile that has it */
};

/* Start with {0}. */
struct contents {
    struct rule_list own;
    struct used_profile *built_in;
    size_t built_in_count;
    bool taken[MAX_SITE_PROFILES]; /* by the index in plan.profiles */
};

void contents_free(struct contents *contents);
/* Adds a profile of either kind. Reports one that is unknown or cannot be used. */
int contents_add_profile(struct resolver *resolver, struct contents *contents, const char *name,
                         struct place place);
/* After the last addition: warns of the parts of built-in profiles that the grant does not get. */
void contents_report_gaps(struct resolver *resolver, const struct contents *contents);
/* The rules for one of machine.kinds. */
struct rule_list contents_rules(struct resolver *resolver, const struct contents *contents,
                                size_t kind);
