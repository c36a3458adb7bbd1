/* Refuses a write that would disturb a counter of the kernel's or of another user's. */
#pragma once

#include "bpf/claims.h"
#include "bpf/maps.h"

extern const struct cpu_hw_events cpu_hw_events __ksym;

INLINE __u32 first_owner(struct claims *claims, __u64 counters)
{
    __u32 lowest = 0;

    /* BPF has no instruction that finds the lowest bit. */
    for (__u32 width = 32; width; width /= 2)
        lowest +=
            (__u32)(1 - is_nonzero((__u32)(counters >> lowest & ((1ULL << width) - 1)))) * width;
    return *owner_of(claims, lowest) - 1;
}

/* Fills in write->kernel_counters. NULL for a CPU that cannot exist. */
INLINE struct cpu_record *find_counters(__u32 cpu, struct counter_write *write)
{
    const struct cpu_hw_events *perf = bpf_per_cpu_ptr(&cpu_hw_events, cpu);

    if (!perf)
        return NULL;
    write->kernel_counters = perf->active_mask[0];
    return map_at(&cpus, cpu);
}

/* True if the write may go ahead, and is recorded. Otherwise `busy`, unless it is NULL, says what
 * it would disturb. */
SUBROUTINE int claim(__u32 cpu, __u32 uid, __u32 role_and_counter, __u64 value,
                     struct verdict *busy)
{
    struct counter_write write = {.value = value,
                                  .writer = uid + 1,
                                  .role = (__u8)(role_and_counter >> 8),
                                  .counter = (__u8)role_and_counter};
    struct cpu_record *record = find_counters(cpu, &write);
    struct verdict verdict = {.reason = REASON_KERNEL_BUSY, .bits = kernel_conflicts(&write)};

    if (record && !verdict.bits) {
        bpf_spin_lock(&record->lock);
        verdict.bits = claim_counters(&record->claims, &write);
        bpf_spin_unlock(&record->lock);
        if (!verdict.bits)
            return true;
        verdict.reason = REASON_BUSY;
        verdict.min = first_owner(&record->claims, verdict.bits);
    }
    if (busy)
        *busy = verdict;
    return false;
}

/* A function that is not inlined has room for five arguments. */
#define ROLE_AND_COUNTER(rule) ((__u32)(rule)->role << 8 | (rule)->counter)
