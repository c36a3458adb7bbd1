/* Refuses a write that would disturb a counter of the kernel's or of another user's. */
#pragma once

#include "bpf/claims.h"
#include "bpf/maps.h"

extern const struct cpu_hw_events cpu_hw_events __ksym;

SUBROUTINE int first_owner(__u32 cpu, __u64 counters)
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

SUBROUTINE int check_counters(struct query *query)
{
    if (!query)
        return 0;
    const struct cpu_hw_events *perf = bpf_per_cpu_ptr(&cpu_hw_events, query->opener.cpu);
    struct cpu_record *record = map_at(&cpus, query->opener.cpu);
    if (!perf || !record) {
        query->verdict.reason = REASON_UNCHECKABLE;
        return 0;
    }
    const struct counter_write write = {
        .value = query->value,
        .kernel_counters = perf->active_mask[0],
        .writer = query->opener.uid + 1,
        .role = query->role,
        .counter = query->counter,
    };

    __u64 conflicts = kernel_conflicts(&write);
    if (conflicts) {
        query->verdict = (struct verdict){.reason = REASON_KERNEL_BUSY, .bits = conflicts};
        return 0;
    }
    bpf_spin_lock(&record->lock);
    conflicts = claim_counters(&record->claims, &write);
    bpf_spin_unlock(&record->lock);
    if (conflicts)
        query->verdict = (struct verdict){.reason = REASON_BUSY,
                                          .bits = conflicts,
                                          .min = (__u32)first_owner(query->opener.cpu, conflicts)};
    return 0;
}
