/* The map `profiles`. */
#include "policy/profiles.h"

#include "policy/sections.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

static void read_profile(struct reader *reader, const struct node *node,
                         struct policy_profile *profile)
{
    *profile = (struct policy_profile){.file = reader->path, .line = node->line};
    profile->name = xstrdup(node->key);
    if (!field_check_name(reader, &(struct node){.line = node->line, .text = node->key},
                          MAX_PROFILE_NAME))
        return;
    if (strcasecmp(node->key, "reserve") == 0)
        field_fault(reader, node,
                    "a Slurm job asks for a reservation by this name; choose another");
    if (!field_map(reader, node, "a profile", WORDS("profiles", "registers", "when")))
        return;
    read_when(reader, node_member(node, "when"), &profile->when);
    read_profile_names(reader, node, &profile->profiles, &profile->profile_count);
    read_rules(reader, node, &profile->rules, &profile->rule_count);
    if (!reader->status && !profile->profile_count && !profile->rule_count)
        warning_at(reader->path, node->line, "profile %s lists no profile or register", node->key);
}

void read_profiles(struct reader *reader, const struct node *node, struct policy *policy)
{
    if (!node || (!node->count && !(node->text && *node->text)))
        return;
    if (node->kind != NODE_MAP) {
        field_fault(reader, node, "needs names with their contents, as in {NAME: {profiles: ...}}");
        return;
    }
    FOR_EACH_CHILD (member, node) {
        if (!has_room(reader, member, policy->profile_count, MAX_SITE_PROFILES, "profiles"))
            return;
        read_profile(reader, member, APPEND(policy->profiles, policy->profile_count));
    }
}

static int by_name_then_file(const void *left, const void *right)
{
    const struct policy_profile *a = left, *b = right;

    return strcasecmp(a->name, b->name) ?: strcmp(a->file, b->file);
}

static int compare_name_to_profile(const void *name, const void *profile)
{
    return strcasecmp(name, ((const struct policy_profile *)profile)->name);
}

const struct policy_profile *site_profile_named(const struct policy *policy, const char *name)
{
    if (!policy->profile_count)
        return NULL;
    return bsearch(name, policy->profiles, policy->profile_count, sizeof(*policy->profiles),
                   compare_name_to_profile);
}

/* A search in depth that enters each profile once. */
struct descent {
    const struct policy *policy;
    unsigned *depths; /* of each finished profile, itself included; 0 before */
    const struct policy_profile *path[MAX_PROFILE_DEPTH];
    unsigned length;
};

static int refuse_cycle(const struct descent *descent, unsigned start,
                        const struct policy_name *closing)
{
    const struct policy_profile *first = descent->path[start];
    AUTO_FREE char *chain = NULL;

    for (unsigned i = start; i < descent->length; i++)
        xappend(&chain, " -> ", "%s (%s:%u)", descent->path[i]->name, descent->path[i]->file,
                descent->path[i]->line);
    return error_at(closing->file, closing->line, "profile %s includes itself: %s -> %s",
                    first->name, chain, first->name);
}

static int descend(struct descent *descent, const struct policy_profile *profile);

/* Raises *depth to that of the part. */
static int enter_part(struct descent *descent, const struct policy_name *name, unsigned *depth)
{
    const struct policy_profile *part = site_profile_named(descent->policy, name->name);

    if (!part)
        return 0;
    const unsigned *known = &descent->depths[part - descent->policy->profiles];

    for (unsigned i = 0; i < descent->length; i++)
        if (descent->path[i] == part)
            return refuse_cycle(descent, i, name);
    if (descent->length + (*known ?: 1) > MAX_PROFILE_DEPTH)
        return error_at(name->file, name->line,
                        "with %s, profile %s (%s:%u) is nested deeper than %d levels", part->name,
                        descent->path[0]->name, descent->path[0]->file, descent->path[0]->line,
                        MAX_PROFILE_DEPTH);
    int status = *known ? 0 : descend(descent, part);

    if (*known > *depth)
        *depth = *known;
    return status;
}

static int descend(struct descent *descent, const struct policy_profile *profile)
{
    unsigned depth = 0;
    int status = 0;

    descent->path[descent->length++] = profile;
    for (size_t i = 0; i < profile->profile_count && !status; i++)
        status = enter_part(descent, &profile->profiles[i], &depth);
    descent->length--;
    /* A faulty profile counts as flat, so that its fault is not reported again for others. */
    descent->depths[profile - descent->policy->profiles] = status ? 1 : depth + 1;
    return status;
}

int profiles_link(struct policy *policy)
{
    AUTO_FREE unsigned *depths = xcalloc(policy->profile_count, sizeof(*depths));
    struct descent descent = {.policy = policy, .depths = depths};
    int status = 0;

    if (policy->profile_count)
        qsort(policy->profiles, policy->profile_count, sizeof(*policy->profiles),
              by_name_then_file);
    for (size_t i = 1; i < policy->profile_count; i++) {
        const struct policy_profile *one = &policy->profiles[i - 1], *other = one + 1;

        if (strcasecmp(one->name, other->name) == 0)
            status = error_at(other->file, other->line, "profile %s is also defined at %s:%u",
                              other->name, one->file, one->line);
    }
    for (size_t i = 0; i < policy->profile_count; i++)
        if (!depths[i] && descend(&descent, &policy->profiles[i]))
            status = BAD_INPUT;
    return status;
}

size_t profiles_mark(const struct policy *policy, const struct policy_name *names, size_t count,
                     bool *marked)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++) {
        const struct policy_profile *profile = site_profile_named(policy, names[i].name);

        if (!profile || marked[profile - policy->profiles])
            continue;
        marked[profile - policy->profiles] = true;
        size += profile->rule_count + profile->profile_count +
                profiles_mark(policy, profile->profiles, profile->profile_count, marked);
    }
    return size;
}
