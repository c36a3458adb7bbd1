/* What the account database says about the names in a policy. The names are looked up before
 * compiling, and the compiler reports those that were not found. */
#pragma once

#include "policy/when.h"

#include <errno.h>

struct account {
    uint32_t id;
    int error; /* from account_id, or -ETIMEDOUT */
};

static inline bool account_is_absent(struct account account)
{
    return account.error == -ENOENT || account.error == -ETIMEDOUT;
}

/* Each array has one element for each of the policy's list of the same name. */
struct accounts {
    struct account *grants;
    struct account *monitors; /* unused where the monitor has no user_name */
    struct account *exempt;
};

/* How long a directory service may take. A name that it has not answered by then is looked for in
 * /etc/passwd or /etc/group. */
struct patience {
    int total_ms;    /* for all names together */
    int optional_ms; /* for the name of an optional grant; after two such waits, no more are asked
                      */
};

#define USUAL_PATIENCE ((struct patience){.total_ms = 30000, .optional_ms = 5000})

/* Looks up the names of all grants. */
struct accounts accounts_look_up(const struct policy *policy);
/* Looks up nothing. Every name counts as found, with the id 0. */
struct accounts accounts_as_spelt(const struct policy *policy);
/* Leaves out those of grants that do not apply, which get -ENOENT. */
struct accounts accounts_look_up_for(const struct policy *policy, struct target target);
/* `target` is NULL for all grants. */
struct accounts accounts_look_up_within(const struct policy *policy, const struct target *target,
                                        struct patience patience);
void accounts_free(struct accounts *accounts);
