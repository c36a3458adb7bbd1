/* The masks that a batch returns. CPUs on which the user has the same grants form one class, and
 * the masks lie in a hash table by class and register. */
#pragma once

#include "bpf/abi.h"

#include <stddef.h>
#include <stdint.h>

struct batch_entry {
    uint64_t key; /* class << 32 | register; 0 in a free slot */
    uint64_t mask;
};

struct batch_table {
    uint32_t superseded; /* as in struct merge_table */
    uint8_t granted;     /* the user may open some CPU's device */
    uint8_t unconfined;
    uint16_t slot_bits;
    uint16_t class_of[MAX_CPUS]; /* from 1; 0 has no masks */
    struct batch_entry slots[];  /* at most half full */
};

static inline uint64_t batch_key(const struct batch_table *table, unsigned cpu, uint32_t msr)
{
    return (uint64_t)table->class_of[cpu] << 32 | msr;
}

/* The key's slot, or else the free one where it would go. */
static inline size_t batch_slot(const struct batch_table *table, uint64_t key)
{
    size_t slot = key * GOLDEN_RATIO >> (64 - table->slot_bits);

    while (UNLIKELY(table->slots[slot].key != key) && table->slots[slot].key)
        slot = (slot + 1) & ((1UL << table->slot_bits) - 1);
    return slot;
}

static inline size_t batch_table_size(unsigned slot_bits)
{
    return sizeof(struct batch_table) + (sizeof(struct batch_entry) << slot_bits);
}
