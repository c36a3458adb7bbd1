#include "tools/run/masks.h"

#include "compile/pmu.h"
#include "tools/preload/merge.h"
#include "util/memory.h"

#include <stdlib.h>
#include <string.h>

struct rule_list {
    struct merge_rule *rules;
    size_t count;
};

static void add_rules(struct rule_list *list, const struct plan *plan,
                      const struct plan_binding *binding, unsigned first_cpu, unsigned last_cpu)
{
    const struct plan_ruleset *ruleset = &plan->rulesets[binding->ruleset];

    for (uint32_t i = 0; i < ruleset->rule_count; i++) {
        const struct plan_rule *rule = &plan->rules[ruleset->first_rule + i];

        if (rule->writable)
            *APPEND(list->rules, list->count) =
                (struct merge_rule){.msr = rule->msr,
                                    .write = rule->write,
                                    .added = role_is_of_box(rule->role) ? rule->must_set : 0,
                                    .never_kept = never_kept_bits(rule->role),
                                    .keep = rule->keep,
                                    .first_cpu = (uint16_t)first_cpu,
                                    .last_cpu = (uint16_t)last_cpu};
    }
}

static void add_binding(struct rule_list *list, const struct plan *plan,
                        const struct plan_binding *binding, const struct identity *who)
{
    unsigned first = cpuset_next(&binding->cpus, 0);

    if (first == MAX_CPUS || !binding_applies(plan, binding, who, first))
        return;
    while (first < MAX_CPUS) {
        unsigned end = first + 1;

        while (end < MAX_CPUS && cpuset_has(&binding->cpus, end))
            end++;
        add_rules(list, plan, binding, first, end - 1);
        first = cpuset_next(&binding->cpus, end);
    }
}

struct merge_table *masks_collect(const struct plan *plan, const struct identity *who)
{
    struct rule_list list = {0};

    /* Root is not confined, whatever groups it is in, so none of its bits are protected. */
    for (size_t i = 0; !identity_is_root(who) && i < plan->binding_count; i++)
        add_binding(&list, plan, &plan->bindings[i], who);
    struct merge_table *table = xcalloc(1, sizeof(*table) + list.count * sizeof(*list.rules));
    table->count = (uint32_t)list.count;
    if (list.rules)
        memcpy(table->rules, list.rules, list.count * sizeof(*list.rules));
    qsort(table->rules, table->count, sizeof(*table->rules), by_register);
    free(list.rules);
    return table;
}

size_t masks_size(const struct merge_table *table)
{
    return sizeof(*table) + table->count * sizeof(*table->rules);
}
