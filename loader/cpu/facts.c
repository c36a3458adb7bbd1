/* What the catalog says about one machine. */
#include "cpu/facts.h"

#include "cpu/machine.h"
#include "util/order.h"

#include <math.h>
#include <sys/param.h>

#define ENERGY_UNIT_BITS bit_range(8, 12)

bool machine_has(const struct machine *machine, const char *feature)
{
    feature_set wanted = feature_named(feature), shared = wanted;

    for (size_t i = 0; i < machine->core_count; i++)
        shared &= machine->cores[i].features;
    return shared == wanted;
}

bool machine_has_register(const struct machine *machine, const struct known_register *reg)
{
    for (size_t i = 0; i < machine->core_count; i++) {
        if (core_has_register(&machine->cores[i], reg))
            return true;
    }
    return false;
}

const struct known_register *machine_register(const struct machine *machine, uint32_t msr)
{
    const struct catalog *catalog = catalog_get();
    const struct known_register *all = catalog->registers, *foreign = NULL;
    size_t i = count_below(&msr, all, catalog->register_count, sizeof(*all), by_leading_u32);

    for (; i < catalog->register_count && all[i].msr == msr; i++) {
        if (machine_has_register(machine, &all[i]))
            return &all[i];
        foreign = foreign ?: &all[i];
    }
    return foreign;
}

void machine_classify(const struct machine *machine, struct plan_rule *rule)
{
    const struct known_register *reg = machine_register(machine, rule->msr);

    if (!reg)
        return;
    rule->role = (uint8_t)reg->type->role;
    rule->counter = (uint8_t)(reg->type->counter + reg->index);
    rule->package_wide = reg->type->package_wide;
}

struct counter_facts machine_counters(const struct machine *machine, unsigned cpu)
{
    const struct cpu_kind *kind = machine->kinds;
    struct counter_facts facts = {machine_has(machine, "amd"), UINT32_MAX, UINT32_MAX, 64, 64, 0};

    while (kind + 1 < machine->kinds + machine->kind_count && !cpuset_has(&kind->cpus, cpu))
        kind++;
    for (size_t i = 0; i < kind->core_count; i++) {
        const struct core *core = &kind->cores[i];

        facts.general &= core->general;
        facts.fixed &= core->fixed;
        facts.general_width = MIN(facts.general_width, core->general_width);
        facts.fixed_width = MIN(facts.fixed_width, core->fixed_width);
        facts.absent_events |= core->absent_events;
    }
    return facts;
}

double machine_joules_per_count(const struct machine *machine, uint32_t msr, uint64_t units)
{
    const struct known_register *reg = machine_register(machine, msr);
    int exponent = (int)field_value(units, ENERGY_UNIT_BITS);

    if (reg && (machine->cores[0].features & reg->type->fixed_unit))
        return ldexp(1, -(int)reg->type->unit_exponent);
    return machine_has(machine, "rapl-multiplies") ? ldexp(1e-6, exponent) : ldexp(1, -exponent);
}
