#include "policy/when.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <fnmatch.h>
#include <string.h>

bool cpu_pattern_matches(const char *pattern, const char *cpu)
{
    return fnmatch(pattern, cpu, FNM_CASEFOLD) == 0;
}

/* A pattern without a dot is compared with the short name alone, so that "*gpu*" does not match
 * every host in the domain gpu.example.org. */
static bool host_pattern_matches(const char *pattern, const char *host)
{
    size_t length = strchr(pattern, '.') ? strlen(host) : strcspn(host, ".");
    AUTO_FREE char *name = xasprintf("%.*s", (int)length, host);

    if (length && name[length - 1] == '.')
        name[length - 1] = '\0';
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

bool host_lacks_domain(const char *pattern, const char *host)
{
    AUTO_FREE char *first_label = xasprintf("%.*s", (int)strcspn(pattern, "."), pattern);

    return strchr(pattern, '.') && !strchr(host, '.') && host_pattern_matches(first_label, host);
}

static bool any_matches(const struct policy_names *patterns, const char *text,
                        bool (*matches)(const char *pattern, const char *text))
{
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i].name, text))
            return true;
    return !patterns->count;
}

bool when_matches_cpu(const struct when *when, const char *cpu)
{
    return any_matches(&when->cpus, cpu, cpu_pattern_matches);
}

bool when_matches(const struct when *when, struct target target)
{
    return when_matches_cpu(when, target.cpu) &&
           any_matches(&when->hosts, target.host, host_pattern_matches);
}

const struct when *policy_condition(const struct policy *policy, size_t index)
{
    if (index < policy->grant_count)
        return &policy->grants[index].when;
    index -= policy->grant_count;
    return index < policy->profile_count ? &policy->profiles[index].when : NULL;
}

bool policy_names_hosts(const struct policy *policy)
{
    const struct when *when;

    for (size_t i = 0; (when = policy_condition(policy, i)); i++)
        if (when->hosts.count)
            return true;
    return false;
}
