/* Compiles the site's own profiles into the plan, where grants and jobs find them. */
#pragma once

#include "compile/resolver.h"
#include "policy/policy.h"

/* Reports every fault, then returns BAD_INPUT. */
int resolve_site_profiles(struct resolver *resolver, const struct policy *policy);
