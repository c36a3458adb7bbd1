/* Restores one CPU's registers, in an order in which no counter runs while it is half
 * programmed. */
#include "compile/pmu.h"
#include "tools/snapshot/counters.h"
#include "util/memory.h"
#include "util/report.h"

/* The registers that set a counter up come before those that start it. A register that clears
 * overflow flags holds no setting, and is left out. */
static const enum role safe_order[] = {ROLE_NONE,          ROLE_FILTER,          ROLE_COUNT,
                                       ROLE_SELECT,        ROLE_FIXED,           ROLE_GLOBAL,
                                       ROLE_BOX_PART,      ROLE_BOX_COUNT,       ROLE_BOX_SELECT,
                                       ROLE_BOX_SELECT_31, ROLE_BOX_SELECT_ANY,  ROLE_BOX_CONTROL,
                                       ROLE_BOX_CONTROL_8, ROLE_FREEZE_31,       ROLE_FREEZE_63,
                                       ROLE_FREEZE_0,      ROLE_FREEZE_UNLESS_29};

struct restoration {
    struct registers *registers;
    uint64_t spared;
    size_t *written;
    int error;
};

static uint64_t bits_to_restore(const struct restoration *work, const struct saved_register *saved)
{
    return saved->mask & ~bits_of_counters(saved, work->spared);
}

/* The register is read just before it is written, because it may have changed since we last
 * looked: we may have written it under another address, or another user may have changed their own
 * counter's bits in it. */
static void set_bits(struct restoration *work, const struct saved_register *saved, uint64_t mask,
                     uint64_t bits)
{
    struct registers *registers = work->registers;
    uint64_t now = 0;
    int error = mask ? registers->read(registers, saved->cpu, saved->msr, &now) : 0;

    if (!error && ((now ^ bits) & mask)) {
        uint64_t started = counters_of_bits(saved, (now ^ bits) & mask) &
                           counters_of_bits(saved, bits & enable_bits(saved));

        /* perf leaves bits set in a counter that it stops, such as the interrupt enable. A counter
         * that we start must not inherit them. */
        now &= ~bits_of_counters(saved, started) | (bits & ~never_kept_bits(saved->role));
        error = registers->write(registers, saved->cpu, saved->msr, (now & ~mask) | (bits & mask));
        *work->written += !error;
    }
    if (error) {
        report_errno(error, "cannot restore 0x%x on CPU %u", saved->msr, saved->cpu);
        work->error = error;
    }
}

static uint64_t changed_counters(const struct restoration *work, const struct snapshot *part)
{
    uint64_t counters = 0, now;

    for (size_t i = 0; i < part->count; i++) {
        const struct saved_register *saved = &part->registers[i];

        if (saved->role != ROLE_NONE && saved->role != ROLE_GLOBAL &&
            work->registers->read(work->registers, saved->cpu, saved->msr, &now) == 0)
            counters |=
                counters_of_bits(saved, (now ^ saved->value) & bits_to_restore(work, saved));
    }
    return counters;
}

int snapshot_restore_cpu(const struct snapshot *part, struct registers *registers, uint64_t spared,
                         size_t *written)
{
    struct restoration work = {registers, spared | counters_of_kernel(part, registers), written, 0};
    uint64_t changed = changed_counters(&work, part);

    for (size_t i = 0; i < part->count; i++) {
        const struct saved_register *saved = &part->registers[i];
        uint64_t to_stop = enable_bits(saved) & bits_of_counters(saved, changed);

        set_bits(&work, saved, to_stop & bits_to_restore(&work, saved), 0);
    }
    /* Intel's counts have two addresses. A write to the lower one keeps just 32 bits. The higher
     * one takes the full width, and since it is written later, it corrects the value. */
    for (size_t step = 0; step < COUNT_OF(safe_order); step++) {
        for (size_t i = 0; i < part->count; i++) {
            const struct saved_register *saved = &part->registers[i];

            if (saved->role == safe_order[step])
                set_bits(&work, saved, bits_to_restore(&work, saved), saved->value);
        }
    }
    return work.error;
}
