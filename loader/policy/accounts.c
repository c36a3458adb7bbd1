#include "policy/accounts.h"

#include "util/directory.h"
#include "util/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* One silent name may belong to a domain that is cut off. A second suggests that all is silent. */
#define MAX_SILENT_NAMES 2

struct search {
    struct patience left;
    unsigned silent_names;
};

static struct account look_up(struct search *search, enum subject_kind kind, const char *name,
                              bool optional)
{
    struct account account = {0};

    account.error = account_number(name, &account.id);
    if (account.error != -EINVAL)
        return account;
    const int allowed = search->silent_names >= MAX_SILENT_NAMES ? 0
                        : optional ? MIN(search->left.optional_ms, search->left.total_ms)
                                   : search->left.total_ms;
    int unused = allowed;

    account.error = directory_find_id(kind, name, &unused, &account.id);
    search->left.total_ms -= allowed - unused;
    search->silent_names += !unused;
    return account;
}

static void look_up_grants(struct search *search, const struct policy *policy,
                           const struct target *target, bool optional, struct account *accounts)
{
    for (size_t i = 0; i < policy->grant_count; i++) {
        const struct policy_grant *grant = &policy->grants[i];

        if (grant->optional != optional || grant->kind == SUBJECT_CGROUP)
            continue;
        if (!target || when_matches(&grant->when, *target))
            accounts[i] = look_up(search, grant->kind, grant->subject, optional);
        else
            accounts[i].error =
                account_number(grant->subject, &accounts[i].id) == -ERANGE ? -ERANGE : -ENOENT;
    }
}

static struct accounts blank_accounts(const struct policy *policy)
{
    return (struct accounts){
        .grants = xcalloc(policy->grant_count, sizeof(struct account)),
        .monitors = xcalloc(policy->monitor_count, sizeof(struct account)),
        .exempt = xcalloc(policy->exempt_count, sizeof(struct account)),
    };
}

static struct account as_spelt(const char *name)
{
    struct account account = {0};

    if (name && account_number(name, &account.id) == -ERANGE)
        account.error = -ERANGE;
    return account;
}

struct accounts accounts_as_spelt(const struct policy *policy)
{
    struct accounts accounts = blank_accounts(policy);

    for (size_t i = 0; i < policy->grant_count; i++)
        accounts.grants[i] = as_spelt(policy->grants[i].subject);
    for (size_t i = 0; i < policy->monitor_count; i++)
        accounts.monitors[i] = as_spelt(policy->monitors[i].user_name);
    for (size_t i = 0; i < policy->exempt_count; i++)
        accounts.exempt[i] = as_spelt(policy->exempt[i].name);
    return accounts;
}

struct accounts accounts_look_up_within(const struct policy *policy, const struct target *target,
                                        struct patience patience)
{
    struct search search = {.left = patience};
    struct accounts accounts = blank_accounts(policy);

    look_up_grants(&search, policy, target, false, accounts.grants);
    for (size_t i = 0; i < policy->monitor_count; i++)
        if (policy->monitors[i].user_name)
            accounts.monitors[i] =
                look_up(&search, SUBJECT_USER, policy->monitors[i].user_name, false);
    for (size_t i = 0; i < policy->exempt_count; i++)
        accounts.exempt[i] = look_up(&search, SUBJECT_USER, policy->exempt[i].name, false);
    /* These come last, so that they cannot use up the time of a name that is required. */
    look_up_grants(&search, policy, target, true, accounts.grants);
    directory_close();
    if (search.silent_names)
        account_names_limit(0);
    return accounts;
}

struct accounts accounts_look_up(const struct policy *policy)
{
    return accounts_look_up_within(policy, NULL, USUAL_PATIENCE);
}

struct accounts accounts_look_up_for(const struct policy *policy, struct target target)
{
    return accounts_look_up_within(policy, &target, USUAL_PATIENCE);
}

void accounts_free(struct accounts *accounts)
{
    free(accounts->grants);
    free(accounts->monitors);
    free(accounts->exempt);
    *accounts = (struct accounts){0};
}
