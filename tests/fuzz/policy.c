/* Whatever the policy reader accepts must hold to what the resolver and the kernel rely on. */
#include "policy/policy.h"

#include <assert.h>
#include <string.h>

static void check_rule(const struct policy_rule *rule)
{
    assert(!(rule->must_set & ~rule->write));
    assert(rule->writable || !(rule->write || rule->keep || rule->bound_count));
    assert(rule->bound_count <= MAX_BOUNDS);
    for (size_t i = 0; i < rule->bound_count; i++) {
        const struct policy_bound *bound = &rule->bounds[i];

        assert(bound->low_bit <= bound->high_bit && bound->high_bit < 64);
        assert(bound->min.unit != LIMIT_ABSENT || bound->max.unit != LIMIT_ABSENT);
        assert(bound->max.unit != LIMIT_PLAIN ||
               bound->max.amount >> (bound->high_bit - bound->low_bit) <= 1);
    }
}

static void check_monitor(const struct policy *policy, const struct policy_monitor *monitor)
{
    const struct policy_match matches[] = {monitor->write, monitor->refused, monitor->cpu,
                                           monitor->msr,   monitor->user,    monitor->value};

    assert(monitor->name[0] && strlen(monitor->name) <= MAX_MONITOR_NAME);
    assert(monitor->threshold && monitor->after <= policy->monitor_count);
    assert((monitor->action == ACTION_SIGNAL) == (monitor->signal != 0));
    for (size_t i = 0; i < sizeof(matches) / sizeof(*matches); i++)
        assert(!(matches[i].value & ~matches[i].mask));
}

static void check_policy(const struct policy *policy)
{
    for (size_t g = 0; g < policy->grant_count; g++) {
        const struct policy_grant *grant = &policy->grants[g];

        assert(grant->subject && cpuset_next(&grant->cpus, 0) < MAX_CPUS);
        for (size_t i = 0; i < grant->rule_count; i++)
            check_rule(&grant->rules[i]);
    }
    assert(policy->monitor_count <= MAX_MONITORS);
    for (size_t i = 0; i < policy->monitor_count; i++)
        check_monitor(policy, &policy->monitors[i]);
    for (size_t i = 0; i < policy->exempt_count; i++)
        assert(policy->exempt[i].name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct policy policy;

    if (policy_parse("policy", (const char *)data, size, &policy) == 0)
        check_policy(&policy);
    policy_free(&policy);
    return 0;
}
