#include "cpu/facts.h"

#include <math.h>
#include <sys/param.h>

#define ENERGY_UNIT_BITS bit_range(8, 12)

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
