#include "tools/snapshot/counters.h"

#include "bpf/uncore_claims.h"
#include "compile/pmu.h"

#define PEBS_ENABLE 0x3f1

uint64_t bits_of_counters(const struct saved_register *saved, uint64_t counters)
{
    uint64_t bits = 0;

    switch (saved->role) {
    case ROLE_SELECT:
    case ROLE_COUNT:
        return counters >> saved->counter & 1 ? UINT64_MAX : 0;
    case ROLE_FIXED:
        for (unsigned i = 0; i < FIXED_COUNTERS; i++) {
            if (counters >> (FIRST_FIXED_COUNTER + i) & 1)
                bits |= in_fixed_field(i, FIXED_FIELD);
        }
        return bits;
    case ROLE_GLOBAL:
        return counters;
    case ROLE_FILTER: /* any general counter may depend on it */
        return counters & ALL_GENERAL ? UINT64_MAX : 0;
    default:
        return role_is_of_box(saved->role) && counters >> saved->counter & 1 ? UINT64_MAX : 0;
    }
}

uint64_t counters_of_bits(const struct saved_register *saved, uint64_t bits)
{
    uint64_t counters = 0;

    for (uint64_t counter = 1; counter && bits; counter <<= 1) {
        if (bits_of_counters(saved, counter) & bits)
            counters |= counter;
    }
    return counters;
}

uint64_t enable_bits(const struct saved_register *saved)
{
    if (role_is_select(saved->role))
        return starting_bits(saved->role);
    if (saved->role == ROLE_FIXED)
        return EVERY_FIXED_FIELD * FIXED_FIELD_RINGS;
    return saved->role == ROLE_SELECT ? SELECT_ENABLE : 0;
}

uint64_t counters_saved_stopped(const struct snapshot *part)
{
    uint64_t controlled = 0, running = 0;

    for (size_t i = 0; i < part->count; i++) {
        const struct saved_register *saved = &part->registers[i];

        controlled |= counters_of_bits(saved, saved->mask & enable_bits(saved));
        running |= counters_of_bits(saved, saved->value & enable_bits(saved));
    }
    return controlled & ~running;
}

uint64_t counters_of_kernel(const struct snapshot *part, struct registers *registers)
{
    uint64_t counters = 0;

    for (size_t i = 0; i < part->count; i++) {
        const struct saved_register *saved = &part->registers[i];
        bool fixed = saved->role == ROLE_FIXED;
        /* The interrupt bit marks a counter as perf's, unless the policy lets users set it. */
        uint64_t interrupts =
            (fixed ? EVERY_FIXED_FIELD * FIXED_INTERRUPT : SELECT_INTERRUPT) & ~saved->mask;
        uint64_t value;

        if (!enable_bits(saved) || registers->read(registers, saved->cpu, saved->msr, &value))
            continue;
        counters |= counters_of_bits(saved, value & enable_bits(saved)) &
                    counters_of_bits(saved, value & interrupts);
        /* perf's PEBS counters lack the interrupt bit, so PEBS_ENABLE is asked too. Only Intel has
         * that register, and a fixed control shows that this CPU is Intel's. */
        if (fixed && registers->read(registers, saved->cpu, PEBS_ENABLE, &value) == 0)
            counters |= value;
    }
    return counters;
}

uint64_t counters_owned(const struct claims *claims, uint32_t uid)
{
    uint64_t owned = counters_not_owned_by(claims, 0);

    return uid == ANY_USER ? owned : owned & ~counters_not_owned_by(claims, uid + 1);
}
