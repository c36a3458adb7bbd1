/* The verdicts on a write that would disturb another's counters. */
#pragma once

#include "bpf/counters.h"
#include "bpf/uncore.h"

INLINE __u32 first_owner(struct claims *claims, __u64 counters)
{
    __u64 lowest = 0;

    /* BPF has no instruction that finds the lowest bit. */
#pragma nounroll
    for (__u64 width = 32; width; width /= 2)
        lowest += (1 - is_nonzero((__u32)(counters >> lowest & ((1ULL << width) - 1)))) * width;
    return *owner_of(claims, (__u32)lowest) - 1;
}

INLINE struct verdict busy_with(__u32 owner, __u64 counters)
{
    return (struct verdict){.reason = REASON_BUSY,
                            .bits = counters,
                            .owner = uid_of_owner(owner),
                            .owner_job = (__u16)JOB_OF_OWNER(owner)};
}

INLINE struct verdict busy_with_perf(__u32 cpu, __u64 counters)
{
    return (struct verdict){.reason = REASON_KERNEL_BUSY,
                            .bits = counters,
                            .by_watchdog = (counters & watchdog_counter(cpu)) != 0};
}

INLINE void name_owner(struct verdict *busy, struct claims *claims, __u64 counters)
{
    *busy = busy_with(first_owner(claims, counters), counters);
}

/* Returns whether the write may go ahead, and records it if it is `for_real`. */
INLINE bool claim_unit(__u32 cpu, const struct counter_write *given, struct verdict *busy,
                       bool for_real)
{
    const struct unit_write write = {given->value, given->writer,  given->role,
                                     given->unit,  given->counter, given->index_in_box};
    struct domain *domain = domain_of(cpu, write.unit);

    if (!domain || kernel_uses_unit(domain, &write)) {
        *busy =
            (struct verdict){.reason = REASON_KERNEL_BUSY, .bits = UNIT_BIT(write.unit % UNITS)};
        return false;
    }
    bpf_spin_lock(&domain->lock);
    const __u32 unit = disturbed_unit(domain, &write);
    const __u32 owner = domain->units[unit % UNITS].owner;
    if (for_real && unit == UNITS)
        note_unit_write(domain, &write);
    bpf_spin_unlock(&domain->lock);

    if (unit != UNITS)
        *busy = busy_with(owner - 1, UNIT_BIT(unit));
    return unit == UNITS;
}
