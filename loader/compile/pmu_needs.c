#include "compile/pmu_needs.h"

#include "compile/pmu.h"

#include <string.h>

bool rule_programs_counters(const struct plan_rule *rule)
{
    return rule->writable && (rule->write & enable_bits_of_role(rule->role));
}

static bool binding_programs_counters(const struct plan *plan, const struct plan_binding *binding)
{
    const struct plan_ruleset *ruleset = &plan->rulesets[binding->ruleset];

    for (uint32_t i = 0; i < ruleset->rule_count; i++) {
        if (rule_programs_counters(&plan->rules[ruleset->first_rule + i]))
            return true;
    }
    return false;
}

bool plan_needs_counters(const struct plan *plan)
{
    const struct cpuset reserved = plan_reserved_cpus(plan);

    for (size_t i = 0; i < plan->binding_count; i++) {
        if (binding_programs_counters(plan, &plan->bindings[i]))
            return true;
    }
    return cpuset_count(&reserved) != 0;
}

/* A NULL job stands for every grant. */
static struct cpuset reserved_cpus(const struct plan *plan, const char *job)
{
    struct cpuset cpus = {0};

    for (size_t i = 0; i < plan->grant_count; i++) {
        const struct plan_grant *grant = &plan->grants[i];

        if (grant->reserve && (!job || strcmp(grant->job, job) == 0))
            cpus = cpuset_union(&cpus, &grant->cpus);
    }
    return cpus;
}

struct cpuset plan_reserved_cpus(const struct plan *plan)
{
    return reserved_cpus(plan, NULL);
}

struct cpuset plan_cpus_reserved_by(const struct plan *plan, const char *job)
{
    return reserved_cpus(plan, job);
}
