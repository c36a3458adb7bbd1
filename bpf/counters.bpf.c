/* Changing who owns a counter, and telling users who does. */
#include "bpf/counters.h"

#include "bpf/ask.h"
#include "bpf/uncore.h"

INLINE __u32 first_owner(struct claims *claims, __u64 counters)
{
    __u32 lowest = 0;

    /* BPF has no instruction that finds the lowest bit. */
    for (__u32 width = 32; width; width /= 2)
        lowest +=
            (__u32)(1 - is_nonzero((__u32)(counters >> lowest & ((1ULL << width) - 1)))) * width;
    return *owner_of(claims, lowest) - 1;
}

INLINE struct verdict busy_with(__u32 owner, __u64 counters)
{
    return (struct verdict){.reason = REASON_BUSY,
                            .bits = counters,
                            .owner = uid_of_owner(owner),
                            .owner_job = (__u16)JOB_OF_OWNER(owner)};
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

SUBROUTINE int claim(__u32 cpu, __u32 msr, const struct counter_write *write, struct verdict *busy)
{
    struct cpu_record *record = map_at(&cpus, cpu);
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!write || !busy)
        return false;
    if (role_is_of_box(write->role))
        return claim_unit(cpu, write, busy, true);
    busy->reason = REASON_KERNEL_BUSY;
    busy->bits = UNLIKELY(write->kernel_counters) ? kernel_conflicts(write) : 0;
    if (busy->bits || !record || !perf) {
        busy->by_watchdog = (busy->bits & watchdog_counter(cpu)) != 0;
        return false;
    }
    /* A counter that was given up starts its next claim undisturbed. */
    if (perf->disturbed)
        __sync_fetch_and_and(&perf->disturbed, owned_counters(&record->claims));

    bpf_spin_lock(&record->lock);
    __u64 conflicts = claim_counters(&record->claims, write);
    if (!conflicts && write->role == ROLE_GLOBAL)
        perf->stopped = ~write->value;
    if (!conflicts && write->role == ROLE_FILTER)
        perf->filters[write->counter % COUNTER_FILTERS] = msr;
    bpf_spin_unlock(&record->lock);

    if (!conflicts)
        return true;
    name_owner(busy, &record->claims, conflicts);
    return false;
}

SUBROUTINE int foresee_claim(__u32 cpu, const struct counter_write *write, struct verdict *busy)
{
    struct cpu_record *record = map_at(&cpus, cpu);

    if (!write || !busy || !record)
        return 0;
    if (role_is_of_box(write->role))
        return claim_unit(cpu, write, busy, false);

    struct claims scratch = record->claims;
    const __u64 perfs = kernel_conflicts(write), others = claim_counters(&scratch, write);

    if (perfs)
        *busy = (struct verdict){.reason = REASON_KERNEL_BUSY,
                                 .bits = perfs,
                                 .by_watchdog = (perfs & watchdog_counter(cpu)) != 0};
    else if (others)
        name_owner(busy, &record->claims, others);
    return 0;
}

INLINE int counter_state(__u32 cpu, __u32 asker, __u32 counter, const struct takeover_record *perf)
{
    const struct cpu_hw_events *events = bpf_per_cpu_ptr(&cpu_hw_events, cpu);
    struct cpu_record *record = map_at(&cpus, cpu);
    __u64 bit = 1ULL << counter;
    int answer = 0;

    if (!events || !record)
        return 0;
    __u32 owner = *owner_of(&record->claims, counter);
    if (owner == asker + 1)
        answer = COUNTER_YOURS | (perf->disturbed & bit ? COUNTER_DISTURBED : 0);
    else if (owner)
        answer = COUNTER_OTHER_USERS;
    if (counters_in_use(events) & bit)
        answer |= COUNTER_PERFS | (watchdog_counter(cpu) & bit ? COUNTER_WATCHDOGS : 0);
    return answer;
}

INLINE int unit_state(__u32 cpu, __u32 asker, __u32 unit)
{
    const struct domain *domain = domain_of(cpu, unit);
    int answer = 0;

    if (!domain)
        return 0;

    const struct unit_claim *claim = &domain->units[opaque(unit) % UNITS];

    if (claim->owner == asker + 1)
        answer = COUNTER_YOURS | (claim->disturbed ? COUNTER_DISTURBED : 0);
    else if (claim->owner)
        answer = COUNTER_OTHER_USERS;
    return answer |
           (claim->perf_events || (unit == UNIT_RDT && resctrl_is_mounted()) ? COUNTER_PERFS : 0);
}

SUBROUTINE int answer_question(__u32 cpu, __u32 asker, __u32 command, __u64 argument)
{
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!perf)
        return -ENXIO;
    if (command == ASK_TAKEOVERS) {
        __sync_lock_test_and_set(&perf->counted, 0);
        return -(ANSWER_BASE + perf->counts[asker % TAKEOVER_BUCKETS] % ANSWER_LIMIT);
    }
    if (argument - FIRST_UNIT_COUNTER < UNITS)
        return -(ANSWER_BASE + unit_state(cpu, asker, (__u32)argument - FIRST_UNIT_COUNTER));
    if (argument >= 64 || !((ALL_GENERAL | ALL_FIXED) >> argument & 1))
        return -EINVAL;
    return -(ANSWER_BASE + counter_state(cpu, asker, (__u32)argument, perf));
}
