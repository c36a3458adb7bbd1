/* Changing who owns a counter, and telling users who does. */
#include "bpf/counters.h"

#include "bpf/ask.h"

INLINE __u32 first_owner(struct claims *claims, __u64 counters)
{
    __u32 lowest = 0;

    /* BPF has no instruction that finds the lowest bit. */
    for (__u32 width = 32; width; width /= 2)
        lowest +=
            (__u32)(1 - is_nonzero((__u32)(counters >> lowest & ((1ULL << width) - 1)))) * width;
    return *owner_of(claims, lowest) - 1;
}

INLINE void name_owner(struct verdict *busy, struct claims *claims, __u64 counters)
{
    const __u32 owner = first_owner(claims, counters);

    *busy = (struct verdict){.reason = REASON_BUSY,
                             .bits = counters,
                             .owner = uid_of_owner(owner),
                             .owner_job = (__u16)JOB_OF_OWNER(owner)};
}

SUBROUTINE int claim(__u32 cpu, __u32 msr, const struct counter_write *write, struct verdict *busy)
{
    struct cpu_record *record = map_at(&cpus, cpu);
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!write || !busy)
        return false;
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

SUBROUTINE int answer_question(__u32 cpu, __u32 asker, __u32 command, __u64 argument)
{
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!perf)
        return -ENXIO;
    if (command == ASK_TAKEOVERS) {
        __sync_lock_test_and_set(&perf->counted, 0);
        return -(ANSWER_BASE + perf->counts[asker % TAKEOVER_BUCKETS] % ANSWER_LIMIT);
    }
    if (argument >= 64 || !((ALL_GENERAL | ALL_FIXED) >> argument & 1))
        return -EINVAL;
    return -(ANSWER_BASE + counter_state(cpu, asker, (__u32)argument, perf));
}
