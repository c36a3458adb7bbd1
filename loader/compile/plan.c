/* Functions that look things up in a plan. */
#include "compile/plan.h"

#include "util/cgroup.h"
#include "util/order.h"

#include <stdlib.h>
#include <string.h>

void plan_free(struct plan *plan)
{
#define FREE_ARRAY(array, count) free((void *)plan->array);
    PLAN_ARRAYS(FREE_ARRAY)
    *plan = (struct plan){0};
}

const char *plan_policy_path(const struct plan *plan)
{
    return plan->source[0] == '/' ? plan->source : NULL;
}

const struct plan_grant *grant_of(const struct plan *plan, const struct plan_binding *binding)
{
    return &plan->grants[binding->grant];
}

static int compare_msr_to_rule(const void *key, const void *element)
{
    return ORDER(*(const uint32_t *)key, ((const struct plan_rule *)element)->msr);
}

const struct plan_rule *plan_find_rule(const struct plan *plan, const struct plan_binding *binding,
                                       uint32_t msr)
{
    const struct plan_ruleset *ruleset = &plan->rulesets[binding->ruleset];

    if (!ruleset->rule_count)
        return NULL;
    return bsearch(&msr, &plan->rules[ruleset->first_rule], ruleset->rule_count,
                   sizeof(struct plan_rule), compare_msr_to_rule);
}

const struct plan_profile *plan_find_profile(const struct plan *plan, const char *name)
{
    for (size_t low = 0, high = plan->profile_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcasecmp(name, plan->text + plan->profiles[middle].mention.name);

        if (!order)
            return &plan->profiles[middle];
        if (order > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static int by_register(const void *left, const void *right)
{
    return compare_msr_to_rule(&((const struct plan_rule *)left)->msr, right);
}

const char *plan_site_profile_of(const struct plan *plan, const struct plan_rule *rule)
{
    for (size_t i = 0; rule->line && i < plan->profile_count; i++) {
        const struct plan_profile *profile = &plan->profiles[i];

        if (profile->mention.file != rule->origin || !profile->rule_count)
            continue;
        const struct plan_rule *rules = &plan->profile_rules[profile->first_rule];
        size_t j = count_below(rule, rules, profile->rule_count, sizeof(*rules), by_register);

        for (; j < profile->rule_count && rules[j].msr == rule->msr; j++) {
            if (rules[j].line == rule->line)
                return plan->text + profile->mention.name;
        }
    }
    return NULL;
}

const char *rule_profile(const struct plan *plan, const struct plan_rule *rule)
{
    static const char prefix[] = "profile ";
    const char *origin = plan->text + rule->origin;

    if (!rule->line && strncmp(origin, prefix, strlen(prefix)) == 0)
        return origin + strlen(prefix);
    return plan_site_profile_of(plan, rule) ?: "";
}

bool plan_exempts(const struct plan *plan, uint32_t uid)
{
    for (size_t i = 0; i < plan->exempt_count; i++) {
        if (plan->exempt[i] == uid)
            return true;
    }
    return false;
}

bool is_users_job(const struct plan_grant *grant)
{
    return grant->job[0] && grant->id != SELF_TEST_UID;
}

bool plan_has_job(const struct plan *plan, const char *job)
{
    for (size_t i = 0; i < plan->grant_count; i++) {
        if (strcmp(plan->grants[i].job, job) == 0)
            return true;
    }
    return false;
}

bool plan_names_cgroups(const struct plan *plan)
{
    for (size_t i = 0; i < plan->grant_count; i++) {
        if (plan->grants[i].cgroup[0])
            return true;
    }
    return false;
}

bool grant_names(const struct plan_grant *grant, const struct identity *who)
{
    for (size_t i = 0; grant->kind == SUBJECT_GROUP && i < who->group_count; i++) {
        if (who->groups[i] == grant->id)
            return true;
    }
    return grant->kind == SUBJECT_CGROUP || (grant->kind == SUBJECT_USER && grant->id == who->uid);
}

bool grant_is_elsewhere(const struct plan_grant *grant, const struct identity *who)
{
    return grant_names(grant, who) && !cgroup_contains(grant->cgroup, who->cgroup);
}

bool binding_applies(const struct plan *plan, const struct plan_binding *binding,
                     const struct identity *who, unsigned cpu)
{
    const struct plan_grant *grant = grant_of(plan, binding);

    return cpuset_has(&binding->cpus, cpu) && grant_names(grant, who) &&
           cgroup_contains(grant->cgroup, who->cgroup);
}

bool any_binding_applies(const struct plan *plan, const struct identity *who, unsigned cpu)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        if (binding_applies(plan, &plan->bindings[i], who, cpu))
            return true;
    }
    return false;
}
