/* What the account database says about the names in a policy. The names are looked up before
 * compiling, and the compiler reports those that were not found. */
#pragma once

#include "policy/policy.h"

struct account {
    uint32_t id;
    int error; /* from account_id */
};

/* Each array has one element for each of the policy's list of the same name. */
struct accounts {
    struct account *grants;
    struct account *monitors; /* unused where the monitor has no user_name */
    struct account *exempt;
};

struct accounts accounts_look_up(const struct policy *policy);
void accounts_free(struct accounts *accounts);
