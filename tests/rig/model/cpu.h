/* One virtual CPU of the model. */
#pragma once

#include "counters.h"
#include "qemu.h"

struct cpu {
    struct qemu_cpu *qemu;
    unsigned index, package;
    enum core_type type;
    unsigned first_in[SCOPES]; /* the first CPU of this one's core, die and package */
    struct counters counters;
    uint64_t counted_score[RINGS]; /* execution.c's scores, when they were last counted */
};

/* registers.c. An access returns false if it faults. */

void reset_registers(struct cpu *cpu);
bool read_register(struct cpu *cpu, struct msr *msr, uint64_t *value);
bool write_register(struct cpu *cpu, struct msr *msr, uint64_t value);

/* execution.c */

/* Has QEMU tally the instructions of every block that it translates. */
void watch_execution(uint64_t plugin);
/* Brings the counters up to date, raises an interrupt that is due, and arranges to be called in
 * time for the next. Call it before using the counters, and after changing them. */
void catch_up(struct cpu *cpu);

extern struct cpu cpus[MAX_CPUS];
