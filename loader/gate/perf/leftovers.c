#include "gate/perf/leftovers.h"

#include "compile/pmu.h"
#include "compile/pmu_needs.h"
#include "util/memory.h"

#include <sched.h>
#include <stdlib.h>

struct control {
    uint32_t msr;
    enum role role;
    struct cpuset cpus;
};

struct controls {
    struct control *items;
    size_t count;
};

static void add_control(struct controls *controls, const struct plan_rule *rule,
                        const struct cpuset *cpus)
{
    size_t i = 0;

    while (i < controls->count && controls->items[i].msr != rule->msr)
        i++;
    if (i == controls->count)
        *APPEND(controls->items, controls->count) =
            (struct control){.msr = rule->msr, .role = rule->role};
    controls->items[i].cpus = cpuset_union(&controls->items[i].cpus, cpus);
}

/* The control registers that the plan grants, each listed once. */
static struct controls granted_controls(const struct plan *plan)
{
    struct controls controls = {0};

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_ruleset *ruleset = &plan->rulesets[plan->bindings[i].ruleset];

        for (uint32_t n = 0; n < ruleset->rule_count; n++) {
            const struct plan_rule *rule = &plan->rules[ruleset->first_rule + n];

            if (rule_programs_counters(rule))
                add_control(&controls, rule, &plan->bindings[i].cpus);
        }
    }
    return controls;
}

/* A control register is left over from perf if it has the interrupt bit set and no enable bit.
 * Users may not set the interrupt bit, so this excludes a counter that a user has set up and not
 * yet started. A counter that a user owns, or that perf or the firmware is running, has an enable
 * bit set. */
static bool is_leftover(const struct control *control, unsigned cpu, struct registers *registers)
{
    uint64_t value;

    return registers->read(registers, cpu, control->msr, &value) == 0 &&
           (value & never_kept_bits(control->role)) &&
           !(value & enable_bits_of_role(control->role));
}

/* Moves to the CPU, checks the register again, and clears it. If we did this from another CPU, a
 * task that perf counts could be switched in between the check and the write, and lose its counter.
 * If this process's control group excludes the CPU, we accept that small risk. */
static void clear(const struct control *control, unsigned cpu, struct registers *registers)
{
    cpu_set_t former[MAX_CPUS / CPU_SETSIZE], there[MAX_CPUS / CPU_SETSIZE] = {0};

    CPU_SET_S(cpu, sizeof(there), there);
    bool moved = sched_getaffinity(0, sizeof(former), former) == 0 &&
                 sched_setaffinity(0, sizeof(there), there) == 0;
    if (is_leftover(control, cpu, registers))
        registers->write(registers, cpu, control->msr, 0);
    if (moved)
        sched_setaffinity(0, sizeof(former), former);
}

void leftovers_clear(const struct plan *plan, const struct cpuset *cpus,
                     struct registers *registers)
{
    const struct controls controls = granted_controls(plan);

    FOR_EACH_CPU (cpu, cpus) {
        for (size_t i = 0; i < controls.count; i++) {
            const struct control *control = &controls.items[i];

            if (cpuset_has(&control->cpus, cpu) && is_leftover(control, cpu, registers))
                clear(control, cpu, registers);
        }
    }
    free(controls.items);
}
