#include "policy/accounts.h"

#include "util/memory.h"

#include <stdlib.h>

static struct account look_up(enum subject_kind kind, const char *name)
{
    struct account account = {0};

    if (name)
        account.error = account_id(kind, name, &account.id);
    return account;
}

struct accounts accounts_look_up(const struct policy *policy)
{
    struct accounts accounts = {
        .grants = xcalloc(policy->grant_count, sizeof(struct account)),
        .monitors = xcalloc(policy->monitor_count, sizeof(struct account)),
        .exempt = xcalloc(policy->exempt_count, sizeof(struct account)),
    };

    for (size_t i = 0; i < policy->grant_count; i++)
        accounts.grants[i] = look_up(policy->grants[i].kind, policy->grants[i].subject);
    for (size_t i = 0; i < policy->monitor_count; i++)
        accounts.monitors[i] = look_up(SUBJECT_USER, policy->monitors[i].user_name);
    for (size_t i = 0; i < policy->exempt_count; i++)
        accounts.exempt[i] = look_up(SUBJECT_USER, policy->exempt[i].name);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    free(accounts->grants);
    free(accounts->monitors);
    free(accounts->exempt);
    *accounts = (struct accounts){0};
}
