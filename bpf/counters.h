/* Refuses a write that would disturb a counter of perf's or of another user's. */
#pragma once

#include "bpf/claims.h"
#include "bpf/decide.h"
#include "bpf/maps.h"

/* On AMD, perf runs this event on two counters: an even one and the next. */
#define PAIRED_EVENT 0x003
#define AMD_EVENT_BITS 0xf000000ffULL

extern const struct cpu_hw_events cpu_hw_events __ksym;
/* Absent from kernels that have no NMI watchdog. */
extern const struct perf_event *const watchdog_ev __ksym __weak;

/* Returns whether the write may go ahead, and records it if so. Otherwise it fills in `busy`,
 * unless that is NULL. */
SUBROUTINE int claim(__u32 cpu, __u32 msr, const struct counter_write *write, struct verdict *busy);

INLINE __u64 is_paired(const struct perf_event *event)
{
    __u64 difference = (event->hw.config & AMD_EVENT_BITS) ^ PAIRED_EVENT;

    return 1 - is_nonzero((__u32)(difference | difference >> 32));
}

/* active_mask marks only the first counter of a pair. */
INLINE __u64 counters_in_use(const struct cpu_hw_events *perf)
{
    __u64 active = perf->active_mask[0];

    if (LIKELY(!active) || !perf->n_pair)
        return active;
    __u64 pairs = is_paired(perf->events[0]) | is_paired(perf->events[2]) << 2 |
                  is_paired(perf->events[4]) << 4;
    return active | (active & pairs) << 1;
}

/* The counter on which the NMI watchdog runs, as a bit; 0 if it is off. */
INLINE __u64 watchdog_counter(__u32 cpu)
{
    const struct perf_event *const *event = &watchdog_ev ? bpf_per_cpu_ptr(&watchdog_ev, cpu) : 0;
    const struct perf_event *watchdog = event ? *event : NULL;
    int index = watchdog ? BPF_CORE_READ(watchdog, hw.idx) : -1;

    return index < 0 ? 0 : 1ULL << (index & 63);
}

INLINE __u32 uid_of_owner(__u32 owner)
{
    const struct job_name *job = job_numbered(JOB_OF_OWNER(owner));

    return job ? job->uid : owner;
}

INLINE __u64 owned_counters(const struct claims *claims)
{
    return counters_not_owned_by(claims, 0);
}

INLINE bool may_write_counter(const struct rule_cell *rule, const struct access *access,
                              struct verdict *busy)
{
    const struct cpu_hw_events *perf = bpf_per_cpu_ptr(&cpu_hw_events, access->cpu);
    struct cpu_record *record = map_at(&cpus, access->cpu);

    /* Neither is missing for a CPU that can exist. */
    if (UNLIKELY(!perf || !record)) {
        if (busy)
            *busy = (struct verdict){.reason = REASON_KERNEL_BUSY};
        return false;
    }
    const struct counter_write write = {.value = access->value,
                                        .kernel_counters = counters_in_use(perf),
                                        .writer = owner_for(access) + 1,
                                        .role = rule->role,
                                        .counter = rule->counter};

    if (LIKELY(!write.kernel_counters || !kernel_conflicts(&write)) &&
        LIKELY(owner_unchanged(&record->claims, &write)))
        return true;
    /* A copy, so that `write` can stay in registers. */
    struct counter_write copy = write;

    copy.unit = rule->unit;
    copy.index_in_box = rule->index_in_box;
    return claim(access->cpu, access->msr, &copy, busy);
}
