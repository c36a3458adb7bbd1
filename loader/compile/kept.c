#include "compile/kept.h"

#include "compile/pmu.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

size_t kept_register_index(const struct kept_register *registers, size_t count, uint32_t msr)
{
    const struct kept_register *found =
        count ? bsearch(&msr, registers, count, sizeof(*registers), by_leading_u32) : NULL;

    return found ? (size_t)(found - registers) : count;
}

/* Where each ruleset is in force. Thousands of bindings may share one. */
static struct cpuset *cpus_of_rulesets(const struct plan *plan)
{
    struct cpuset *cpus = xcalloc(plan->ruleset_count, sizeof(*cpus));

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];

        cpus[binding->ruleset] = cpuset_union(&cpus[binding->ruleset], &binding->cpus);
    }
    return cpus;
}

struct kept_register *kept_registers(const struct plan *plan, size_t *count)
{
    AUTO_FREE uint32_t *msrs = xcalloc(plan->rule_count, sizeof(*msrs));
    struct kept_register *registers = NULL;
    size_t msr_count = 0;

    for (size_t i = 0; i < plan->rule_count; i++) {
        if (rule_keeps_bits(&plan->rules[i]))
            msrs[msr_count++] = plan->rules[i].msr;
    }
    qsort(msrs, msr_count, sizeof(*msrs), by_leading_u32);
    *count = 0;
    for (size_t i = 0; i < msr_count; i++) {
        if (i == 0 || msrs[i] != msrs[i - 1])
            APPEND(registers, *count)->msr = msrs[i];
    }
    if (!registers)
        return NULL;
    AUTO_FREE struct cpuset *cpus = cpus_of_rulesets(plan);

    for (size_t set = 0; set < plan->ruleset_count; set++) {
        const struct plan_ruleset *ruleset = &plan->rulesets[set];

        for (size_t i = 0; i < ruleset->rule_count; i++) {
            const struct plan_rule *rule = &plan->rules[ruleset->first_rule + i];
            if (!rule_keeps_bits(rule))
                continue;
            struct kept_register *kept =
                &registers[kept_register_index(registers, *count, rule->msr)];
            kept->cpus = cpuset_union(&kept->cpus, &cpus[set]);
            kept->never_kept |= never_kept_bits(rule->role);
            kept->protected_bits |= ~rule->write & ~never_kept_bits(rule->role);
        }
    }
    return registers;
}

struct plan_kept *kept_values_lacking(const struct plan *plan, const struct cpuset *cpus,
                                      size_t *count)
{
    size_t wanted_count;
    AUTO_FREE struct kept_register *wanted = kept_registers(plan, &wanted_count);
    struct plan_kept *lacking = NULL;

    for (size_t i = 0; i < plan->kept_count; i++) {
        size_t index = kept_register_index(wanted, wanted_count, plan->kept[i].msr);

        if (index < wanted_count)
            cpuset_remove(&wanted[index].cpus, plan->kept[i].cpu);
    }
    *count = 0;
    FOR_EACH_CPU (cpu, cpus) {
        for (size_t i = 0; i < wanted_count; i++) {
            if (cpuset_has(&wanted[i].cpus, cpu))
                *APPEND(lacking, *count) = (struct plan_kept){.msr = wanted[i].msr, .cpu = cpu};
        }
    }
    return lacking;
}

static int by_register_and_cpu(const void *left, const void *right)
{
    const struct plan_kept *a = left, *b = right;

    return ORDER(a->msr, b->msr) ?: ORDER(a->cpu, b->cpu);
}

struct kept_register *kept_registers_changed(const struct plan *plan,
                                             const struct plan_kept *readings, size_t reading_count,
                                             size_t *count)
{
    size_t wanted_count;
    const size_t total = plan->kept_count + reading_count;
    AUTO_FREE struct kept_register *wanted = kept_registers(plan, &wanted_count);
    AUTO_FREE struct plan_kept *values = xcalloc(total, sizeof(*values));
    struct kept_register *changed = NULL;

    for (size_t i = 0; i < total; i++)
        values[i] = i < reading_count ? readings[i] : plan->kept[i - reading_count];
    qsort(values, total, sizeof(*values), by_register_and_cpu);
    *count = 0;
    for (size_t i = 0; i < total; i++) {
        const struct plan_kept *value = &values[i];
        const size_t index = kept_register_index(wanted, wanted_count, value->msr);
        const bool paired = i + 1 < total && by_register_and_cpu(value, value + 1) == 0;

        i += paired;
        if (index == wanted_count ||
            (paired && !((value[0].value ^ value[1].value) & wanted[index].protected_bits)))
            continue;
        if (!*count || changed[*count - 1].msr != value->msr)
            APPEND(changed, *count)->msr = value->msr;
        cpuset_add(&changed[*count - 1].cpus, value->cpu);
    }
    return changed;
}
