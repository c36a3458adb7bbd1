/* The site's own profiles, once every file has been read. */
#pragma once

#include "policy/policy.h"

/* Sorts the profiles by name. Reports a name that is defined twice, a cycle, and deep nesting. */
int profiles_link(struct policy *policy);
/* In any letter case. NULL if the site has none of that name; it may be a built-in one. */
const struct policy_profile *site_profile_named(const struct policy *policy, const char *name);
/* Marks the site's profiles among `names`, and all that they include. `marked` has an element for
 * each profile, and one that is marked already is not entered. Returns how many rules and names the
 * newly marked profiles hold. */
size_t profiles_mark(const struct policy *policy, const struct policy_name *names, size_t count,
                     bool *marked);
