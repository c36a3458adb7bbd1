/* Turns a profile into rules for each kind of CPU. */
#pragma once

#include "compile/resolver.h"

/* Why a profile's rule lacks the range that it should have. */
struct gaps {
    bool range_unknown; /* until the policy is loaded */
    bool range_absent;
    bool boxes_unknown, boxes_absent; /* the same for the number of its boxes */
};

/* A profile on this machine. */
struct expansion {
    const struct profile *profile;
    struct rule_list *lists; /* one for each kind of CPU */
    struct gaps *gaps;       /* one for each entry of the profile */
};

/* In any letter case. NULL if there is none. */
const struct profile *built_in_profile(const char *name);
/* Suggests the nearest name, built in or of the plan. Returns BAD_INPUT. */
int report_unknown_profile(const struct plan *plan, const char *name, struct place place);
/* Reports the names that are neither built in nor of the plan. */
int check_profile_names(const struct plan *plan, const struct policy_name *names, size_t count);
const struct expansion *expand_profile(struct resolver *resolver, const struct profile *profile);
/* Warns of the parts of the profile that a grant does not get, given the grant's own rules. */
void report_gaps(const struct machine *machine, const struct expansion *expansion,
                 const struct rule_list *own, struct place place);
void expansion_free(const struct machine *machine, struct expansion *expansion);
