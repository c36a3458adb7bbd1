#include "compile/site_profiles.h"

#include "compile/own_rules.h"
#include "compile/profiles.h"
#include "policy/profiles.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

/* A built-in profile that a later release adds must not stop a stored policy from loading, nor
 * change what it grants. So only the first built-in names are reserved. */
static int check_name(const struct policy_profile *profile)
{
    const struct profile *built_in = built_in_profile(profile->name);

    if (built_in && built_in->reserved)
        return error_at(profile->file, profile->line,
                        "profile %s is also defined by msrgate itself; choose another name",
                        profile->name);
    if (built_in)
        warning_at(profile->file, profile->line,
                   "profile %s hides the built-in profile of that name", profile->name);
    return 0;
}

/* Finds the profiles whose faults on this machine are the policy's: those of the grants that apply,
 * and those that nothing names, which must be meant for `grant`. */
static bool *find_needed(const struct resolver *resolver, const struct policy *policy)
{
    const size_t count = policy->profile_count;
    AUTO_FREE bool *named = xcalloc(count, sizeof(*named));
    bool *needed = xcalloc(count, sizeof(*needed));

    for (size_t i = 0; i < count; i++) {
        const struct policy_profile *profile = &policy->profiles[i];

        profiles_mark(policy, profile->profiles, profile->profile_count, named);
        /* The mark keeps profiles_mark out of a profile that is empty here. */
        needed[i] = !applies_here(resolver, &profile->when);
    }
    for (size_t i = 0; i < policy->grant_count; i++) {
        const struct policy_grant *grant = &policy->grants[i];

        profiles_mark(policy, grant->profiles, grant->profile_count, named);
        if (applies_here(resolver, &grant->when))
            profiles_mark(policy, grant->profiles, grant->profile_count, needed);
    }
    for (size_t i = 0; i < count && !policy->borrows_profiles; i++) {
        if (!named[i])
            profiles_mark(policy, &(struct policy_name){.name = policy->profiles[i].name}, 1,
                          needed);
    }
    return needed;
}

static int by_register_then_line(const void *left, const void *right)
{
    const struct plan_rule *a = left, *b = right;

    return ORDER(a->msr, b->msr) ?: ORDER(a->line, b->line);
}

static int add_rules(struct resolver *resolver, const struct policy_profile *written)
{
    const struct plan *plan = &resolver->plan->plan;
    AUTO(rule_list_free) struct rule_list list = {0};
    int status =
        resolve_registers(resolver, written->file, written->rules, written->rule_count, &list);

    if (status || !list.count)
        return status;
    qsort(list.rules, list.count, sizeof(*list.rules), by_register_then_line);
    for (const struct plan_rule *rule = list.rules; rule < list.rules + list.count; rule++)
        plan_add_profile_rule(resolver->plan, *rule,
                              rule->bound_count ? &plan->bounds[rule->first_bound] : NULL);
    return 0;
}

/* Nothing here needs the profile, but a job may yet ask for it. */
static int add_rules_quietly(const struct resolver *resolver, const struct policy_profile *written)
{
    AUTO(messages_free) struct messages ignored = {0};
    /* What the copy learns is dropped, so a warning that comes only once is still to come. */
    struct resolver copy = *resolver;

    messages_hold(&ignored);
    int status = add_rules(&copy, written);

    messages_release(&ignored);
    return status;
}

static void add_parts(struct plan_draft *draft, const struct policy *policy,
                      const struct policy_profile *written)
{
    for (size_t i = 0; i < written->profile_count; i++) {
        const char *name = written->profiles[i].name;
        const struct policy_profile *site = site_profile_named(policy, name);
        const struct plan_profile_part part = {plan_add_text(draft, name),
                                               site ? (uint32_t)(site - policy->profiles) + 1 : 0};

        plan_add_profile_part(draft, part);
    }
}

static int add_profile(struct resolver *resolver, const struct policy *policy,
                       const struct policy_profile *written, bool needed)
{
    struct plan_draft *draft = resolver->plan;
    struct plan_profile profile = {
        .mention = plan_mention(draft, written->name, (struct place){written->file, written->line}),
        .first_part = (uint32_t)draft->plan.profile_part_count,
        .first_rule = (uint32_t)draft->plan.profile_rule_count,
    };
    const bool applies = applies_here(resolver, &written->when);
    int status = 0;

    if (applies && needed)
        status = add_rules(resolver, written);
    else
        status = check_register_names(written->file, written->rules, written->rule_count);
    profile.faulty = status || (applies && !needed && add_rules_quietly(resolver, written));
    if (applies)
        add_parts(draft, policy, written);
    profile.part_count = (uint32_t)draft->plan.profile_part_count - profile.first_part;
    profile.rule_count = (uint32_t)draft->plan.profile_rule_count - profile.first_rule;
    plan_add_profile(draft, profile);
    return status;
}

int resolve_site_profiles(struct resolver *resolver, const struct policy *policy)
{
    AUTO_FREE bool *needed = find_needed(resolver, policy);
    int status = 0;

    for (size_t i = 0; i < policy->profile_count; i++) {
        status = check_name(&policy->profiles[i]) ?: status;
        status = add_profile(resolver, policy, &policy->profiles[i], needed[i]) ?: status;
    }
    for (size_t i = 0; i < policy->profile_count; i++) {
        const struct policy_profile *written = &policy->profiles[i];

        if (check_profile_names(&resolver->plan->plan, written->profiles, written->profile_count))
            status = BAD_INPUT;
    }
    return status;
}
