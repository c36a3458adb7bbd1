/* What `check` prints for several models or hosts: a line for each, and each message once. */
#pragma once

#include "compile/targets.h"

/* Returns BAD_INPUT if the policy has an error on any of them. */
int fleet_check(const struct policy *policy, const struct targets *targets, bool json);
