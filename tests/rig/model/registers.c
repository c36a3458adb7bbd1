/* What reading and writing a register does, by its kind. */
#include "boxes.h"

void reset_registers(struct cpu *cpu)
{
    for (size_t i = 0; i < description.msr_count; i++)
        description.msrs[i].values[cpu->index] = description.msrs[i].on[cpu->type].value;
    reset_counters(&cpu->counters, cpu->type);
}

/* How far a register has risen by itself since the guest started. */
static uint64_t rise(struct cpu *cpu, const struct definition *definition)
{
    if (definition->kind == KIND_ENERGY) {
        unsigned __int128 nanoseconds = (uint64_t)qemu_clock_get_ns(QEMU_GUEST_CLOCK);

        return (uint64_t)((nanoseconds * definition->watts << definition->unit) / 1000000000);
    }
    if (definition->kind == KIND_FREE_RUNNING) {
        catch_up(cpu);
        return events_since_reset(&cpu->counters, definition->event);
    }
    return 0;
}

static bool is_of_box(const struct definition *definition)
{
    return definition->kind >= KIND_BOX_SETTING && definition->kind <= KIND_BOX_GLOBAL;
}

bool read_register(struct cpu *cpu, struct msr *msr, uint64_t *value)
{
    const struct definition *definition = &msr->on[cpu->type];

    if (definition->kind == KIND_ABSENT)
        return false;
    if (definition->kind > KIND_FREE_RUNNING) {
        catch_up(cpu);
        *value = read_counter_register(&cpu->counters, definition);
    } else if (is_of_box(definition)) {
        *value = read_box_register(cpu, msr);
    } else {
        *value = msr->values[cpu->first_in[definition->scope]] + rise(cpu, definition);
        *value &= low_bits(definition->width);
    }
    return true;
}

bool write_register(struct cpu *cpu, struct msr *msr, uint64_t value)
{
    const struct definition *definition = &msr->on[cpu->type];
    uint64_t old;

    if (!definition->writable || !read_register(cpu, msr, &old))
        return false;
    /* A bit outside the mask keeps its value. If that is zero, it is reserved. */
    if (value & ~definition->write_mask & ~old)
        return false;
    value |= old & ~definition->write_mask;
    if (definition->kind > KIND_FREE_RUNNING) {
        write_counter_register(&cpu->counters, definition, value);
        catch_up(cpu);
    } else if (is_of_box(definition)) {
        write_box_register(cpu, msr, definition->sticks ? value & definition->write_mask : value);
    } else {
        msr->values[cpu->first_in[definition->scope]] = value - rise(cpu, definition);
    }
    return true;
}
