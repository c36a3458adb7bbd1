/* Refuses a write that would disturb a counter of the kernel's or of another user's. */
#pragma once

#include "bpf/claims.h"
#include "bpf/maps.h"

extern const struct cpu_hw_events cpu_hw_events __ksym;

INLINE int first_owner(__u32 cpu, __u64 counters)
{
    struct cpu_record *record = map_at(&cpus, cpu);
    __u32 lowest = 0;

    if (!record)
        return -1;
    /* BPF has no instruction that finds the lowest bit. */
    for (__u32 width = 32; width; width /= 2)
        lowest +=
            (__u32)(1 - is_nonzero((__u32)(counters >> lowest & ((1ULL << width) - 1)))) * width;
    return (int)(*owner_of(&record->claims, lowest) - 1);
}

/* Records the write, or else says in `busy` what it would disturb. */
INLINE bool claim_for(__u32 uid, __u32 cpu, __u8 role, __u8 counter, __u64 value,
                      struct verdict *busy)
{
    const struct cpu_hw_events *perf = bpf_per_cpu_ptr(&cpu_hw_events, cpu);
    struct cpu_record *record = map_at(&cpus, cpu);

    *busy = (struct verdict){.reason = REASON_KERNEL_BUSY};
    if (!perf || !record)
        return false;
    const struct counter_write write = {
        .value = value,
        .kernel_counters = perf->active_mask[0],
        .writer = uid + 1,
        .role = role,
        .counter = counter,
    };

    busy->bits = write.kernel_counters ? kernel_conflicts(&write) : 0;
    if (busy->bits)
        return false;
    bpf_spin_lock(&record->lock);
    __u64 conflicts = claim_counters(&record->claims, &write);
    bpf_spin_unlock(&record->lock);
    *busy = (struct verdict){.reason = REASON_BUSY, .bits = conflicts};
    return !conflicts;
}

SUBROUTINE int check_counters(struct query *query)
{
    struct verdict busy;

    if (!query || claim_for(query->opener.uid, query->opener.cpu, query->role, query->counter,
                            query->value, &busy))
        return 0;
    if (busy.reason == REASON_BUSY)
        busy.min = (__u32)first_owner(query->opener.cpu, busy.bits);
    query->verdict = busy;
    return 0;
}
