#include "compile/kept.h"

#include "compile/pmu.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/order.h"

#include <fcntl.h>

size_t kept_register_index(const struct kept_register *registers, size_t count, uint32_t msr)
{
    const struct kept_register *found =
        count ? bsearch(&msr, registers, count, sizeof(*registers), by_leading_u32) : NULL;

    return found ? (size_t)(found - registers) : count;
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
    for (size_t b = 0; registers && b < plan->binding_count; b++) {
        const struct plan_binding *binding = &plan->bindings[b];
        if (binding->kind == SUBJECT_EXEMPT)
            continue;
        const struct plan_ruleset *ruleset = &plan->rulesets[binding->ruleset];

        for (size_t i = 0; i < ruleset->rule_count; i++) {
            const struct plan_rule *rule = &plan->rules[ruleset->first_rule + i];
            if (!rule_keeps_bits(rule))
                continue;
            struct kept_register *kept =
                &registers[kept_register_index(registers, *count, rule->msr)];
            kept->cpus = cpuset_union(&kept->cpus, &binding->cpus);
            kept->never_kept |= never_kept_bits(rule->role);
        }
    }
    return registers;
}

void plan_read_kept(struct plan *plan, const struct cpuset *cpus)
{
    size_t count, retained = 0;
    AUTO_FREE struct kept_register *wanted = kept_registers(plan, &count);

    /* A value that no rule needs any more would be stale by the time one does. */
    for (size_t i = 0; i < plan->kept_count; i++) {
        const struct plan_kept kept = plan->kept[i];
        size_t index = kept_register_index(wanted, count, kept.msr);

        if (index < count && cpuset_has(&wanted[index].cpus, kept.cpu)) {
            cpuset_remove(&wanted[index].cpus, kept.cpu);
            plan->kept[retained++] = kept;
        }
    }
    plan->kept_count = retained;
    FOR_EACH_CPU (cpu, cpus) {
        AUTO_CLOSE int fd = count ? msr_open(cpu, O_RDONLY) : -1;

        for (size_t i = 0; fd >= 0 && i < count; i++) {
            struct plan_kept kept = {.msr = wanted[i].msr, .cpu = cpu};

            if (cpuset_has(&wanted[i].cpus, cpu) && msr_read(fd, kept.msr, &kept.value) == 0)
                *APPEND(plan->kept, plan->kept_count) = kept;
        }
    }
}

void plan_forget_kept(struct plan *plan, const struct cpuset *cpus)
{
    size_t retained = 0;

    for (size_t i = 0; i < plan->kept_count; i++) {
        if (!cpuset_has(cpus, plan->kept[i].cpu))
            plan->kept[retained++] = plan->kept[i];
    }
    plan->kept_count = retained;
}
