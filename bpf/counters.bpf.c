/* Changing who owns a counter. */
#include "bpf/busy.h"

SUBROUTINE int claim(__u32 cpu, __u32 msr, const struct counter_write *write, struct verdict *busy)
{
    struct cpu_record *record = map_at(&cpus, cpu);
    struct takeover_record *perf = map_at(&takeovers, cpu);
    struct verdict unwanted;

    if (!write)
        return false;
    busy = busy ?: &unwanted;
    if (role_is_of_box(write->role))
        return claim_unit(cpu, write, busy, true);
    const __u64 perfs = UNLIKELY(write->kernel_counters) ? kernel_conflicts(write) : 0;

    if (perfs || !record || !perf) {
        *busy = busy_with_perf(cpu, perfs);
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
