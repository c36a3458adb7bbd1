/* Values of writable registers, kept so that they can be put back. */
#pragma once

#include "compile/image.h"
#include "cpu/machine.h"
#include "util/registers.h"

struct saved_register {
    uint64_t value;
    uint64_t mask; /* the bits to put back */
    uint32_t msr;
    uint16_t cpu;
    uint8_t role;    /* enum role */
    uint8_t counter; /* for a box, its unit as a counter */
};

/* Sorted by CPU, then by register. */
struct snapshot {
    struct saved_register *registers;
    size_t count;
};

/* What one job can change: its own grant, and the grants that the policy gives its user. */
struct job_scope {
    const char *id;
    const struct identity *user;
    struct holding holding; /* a shared register is the job's only on these CPUs */
};

/* The registers that the plan makes writable on these CPUs, with masks but no values yet.
 * `job` is NULL for everyone's. */
struct snapshot snapshot_cover(const struct plan *plan, const struct cpuset *cpus,
                               const struct job_scope *job);
void snapshot_free(struct snapshot *snapshot);
/* A view of one CPU's part, which is not to be freed. */
struct snapshot snapshot_of_cpu(const struct snapshot *snapshot, unsigned cpu);
struct saved_register *snapshot_find(const struct snapshot *snapshot, unsigned cpu, uint32_t msr);

/* Fills in the values of one CPU's part. A register that the CPU lacks gets an empty mask. Counters
 * that the kernel uses, and those in `stopped`, are saved as stopped, so that a restore does not
 * start them. */
int snapshot_read_cpu(struct snapshot *part, struct registers *registers, uint64_t stopped);
/* Puts back the bits of one CPU's part that changed, but for the counters that the kernel uses and
 * those in `spared`. Reports each failure and goes on. Adds its writes to *written. */
int snapshot_restore_cpu(const struct snapshot *part, struct registers *registers, uint64_t spared,
                         size_t *written);
/* Drops the registers whose mask is empty. */
void snapshot_prune(struct snapshot *snapshot);
