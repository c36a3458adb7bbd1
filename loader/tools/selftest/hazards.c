#include "tools/selftest/hazards.h"

#include "util/ask.h"

#include <errno.h>

static bool may_match(const struct match *match, uint64_t word, uint64_t unknown_bits)
{
    return !((word ^ match->value) & match->mask & ~unknown_bits);
}

static bool may_match_access(const struct monitor_unit *unit, const struct planned_access *access)
{
    bool writing = access->operation == OP_WRITE;
    uint64_t word = (uint64_t)access->msr << EVENT_MSR_SHIFT |
                    (uint64_t)access->cpu << EVENT_CPU_SHIFT |
                    (uint64_t)access->operation << EVENT_OP_SHIFT |
                    (uint64_t)access->refused << EVENT_REFUSED_SHIFT;

    return may_match(&unit->access, word, (uint64_t)writing << EVENT_VALUED_SHIFT) &&
           may_match(&unit->value, access->value, access->unknown_bits);
}

const char *hazard_of(const struct pmu *pmu, const struct planned_access *access)
{
    const struct plan *plan = &pmu->plan;

    for (size_t i = 0; i < plan->monitor_count; i++) {
        const struct plan_monitor *monitor = &plan->monitors[i];

        if (monitor->unit.action == ACTION_LOG)
            continue;
        /* The monitor itself, then the one that arms it, and so on. */
        for (size_t depth = 0; depth < plan->monitor_count; depth++) {
            if (!may_match(&monitor->unit.user, pmu->who.uid, 0))
                break;
            if (may_match_access(&monitor->unit, access))
                return monitor->name;
            if (!monitor->unit.after)
                break;
            monitor = &plan->monitors[monitor->unit.after - 1];
        }
    }
    return NULL;
}

/* For reading the rule's register, or writing any value that the rule allows. */
static const char *hazard_of_rule(const struct pmu *pmu, unsigned cpu, const struct plan_rule *rule)
{
    if (!rule)
        return NULL;
    const struct planned_access reading = {.operation = OP_READ, .cpu = cpu, .msr = rule->msr};
    const struct planned_access writing = {.operation = OP_WRITE,
                                           .cpu = cpu,
                                           .msr = rule->msr,
                                           .unknown_bits = rule->keep ? UINT64_MAX : rule->write};

    return hazard_of(pmu, &reading) ?: hazard_of(pmu, &writing);
}

/* While someone else has a counter on the CPU, the gate may refuse a write to a control that all
 * counters share. We cannot foresee that, since it depends on what they last wrote. */
static const char *hazard_of_sharing(const struct pmu *pmu, unsigned cpu, enum role role)
{
    const struct plan_rule *rule = pmu_find(pmu, cpu, role, 0);

    if (!rule || !ask_counters_in(pmu->registers, cpu, EVERY_COUNTER, COUNTER_OTHER_USERS))
        return NULL;
    return hazard_of(pmu, &(struct planned_access){.operation = OP_WRITE,
                                                   .cpu = cpu,
                                                   .msr = rule->msr,
                                                   .refused = true,
                                                   .unknown_bits = UINT64_MAX});
}

uint64_t hazardous_counters(const struct pmu *pmu, unsigned cpu, const char **monitor)
{
    const char *global = hazard_of_rule(pmu, cpu, pmu_find(pmu, cpu, ROLE_GLOBAL, 0))
                             ?: hazard_of_sharing(pmu, cpu, ROLE_GLOBAL)
                             ?: hazard_of_sharing(pmu, cpu, ROLE_FIXED);
    uint64_t counters = 0;

    FOR_EACH_COUNTER (counter, EVERY_COUNTER) {
        const struct plan_rule *count = pmu_find(pmu, cpu, ROLE_COUNT, counter);
        const struct plan_rule *control = counter < FIRST_FIXED_COUNTER
                                              ? pmu_find(pmu, cpu, ROLE_SELECT, counter)
                                              : pmu_find(pmu, cpu, ROLE_FIXED, 0);

        if (!count || !control)
            continue;
        const char *name =
            global ?: hazard_of_rule(pmu, cpu, control) ?: hazard_of_rule(pmu, cpu, count);
        if (name) {
            counters |= 1ULL << counter;
            *monitor = name;
        }
    }
    return counters;
}

static bool is_safe(struct careful_registers *self, const struct planned_access *access)
{
    const char *monitor = hazard_of(self->pmu, access);

    self->monitor = monitor ?: self->monitor;
    return !monitor;
}

static int read_carefully(struct registers *registers, unsigned cpu, uint32_t msr, uint64_t *value)
{
    struct careful_registers *self = (struct careful_registers *)registers;
    const struct planned_access access = {.operation = OP_READ, .cpu = cpu, .msr = msr};

    return is_safe(self, &access) ? self->inner->read(self->inner, cpu, msr, value) : -ECANCELED;
}

static int write_carefully(struct registers *registers, unsigned cpu, uint32_t msr, uint64_t value)
{
    struct careful_registers *self = (struct careful_registers *)registers;
    const struct planned_access access = {
        .operation = OP_WRITE, .cpu = cpu, .msr = msr, .value = value};

    return is_safe(self, &access) ? self->inner->write(self->inner, cpu, msr, value) : -ECANCELED;
}

/* Monitors do not see questions to the gate (util/ask.h), so these are always passed on. */
static int pass_question(struct registers *registers, unsigned cpu, unsigned question,
                         unsigned argument)
{
    struct registers *inner = ((struct careful_registers *)registers)->inner;

    return inner->ask(inner, cpu, question, argument);
}

struct careful_registers careful_registers(const struct pmu *pmu, struct registers *inner)
{
    return (struct careful_registers){
        .registers = {read_carefully, write_carefully, pass_question}, .inner = inner, .pmu = pmu};
}
