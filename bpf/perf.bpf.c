/* Notices when the kernel's perf spoils a user's counter. perf goes by its own records and cannot
 * be refused, so these programs only report: they log the event, and keep what ask.h answers from.
 *
 * perf changes a CPU's counters only on that CPU, with interrupts off: between x86_pmu_disable and
 * x86_pmu_enable, in its NMI handler, or in perf_clear_dirty_counters. So a look at each of those
 * sees every counter that it takes, for however short a time. The kernel may skip a tracing program
 * while a preempted task is inside it, but nothing is preempted with interrupts off.
 *
 * An NMI can arrive while this CPU holds the lock of its claims. These programs therefore take no
 * lock, and change the claims only by single atomic operations. */
#include "bpf/counters.h"
#include "bpf/outcome.h"

#define COUNTERS (GENERAL_COUNTERS + FIXED_COUNTERS)
/* perf's top-down events, which it numbers from 48, run on fixed counter 3. */
#define TOP_DOWN_EVENTS (0xffULL << 48)

struct damage {
    __u64 taken;                           /* reprogrammed, so the claim ends */
    __u64 disturbed;                       /* zeroed or restarted */
    __u32 filter_holders[COUNTER_FILTERS]; /* owners whose filter may have been overwritten */
    __u16 by_watchdog;                     /* perf runs nothing else on this CPU */
};

INLINE bool lost_a_filter(const struct damage *damage, __u32 owner)
{
    __u64 kept = 1;

    for (__u32 i = 0; i < COUNTER_FILTERS; i++)
        kept &= is_nonzero(damage->filter_holders[i] ^ owner);
    return !kept;
}

static long report_counter(__u32 index, void *context)
{
    const struct damage *damage = context;
    const __u32 cpu = bpf_get_smp_processor_id();
    bool general = index < GENERAL_COUNTERS;
    __u32 counter = general ? index : index - GENERAL_COUNTERS + FIRST_FIXED_COUNTER;
    __u64 bit = 1ULL << (counter & 63);
    struct cpu_record *record = map_at(&cpus, cpu);
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!record || !perf)
        return 1;
    __u32 *claim = owner_of(&record->claims, counter), owner = READ_ONCE(*claim);
    if (!owner)
        return 0;
    bool news = true;
    if (damage->taken & bit)
        __sync_val_compare_and_swap(claim, owner, 0);
    else if ((damage->disturbed & bit) || (general && lost_a_filter(damage, owner)))
        news = !(__sync_fetch_and_or(&perf->disturbed, bit) & bit);
    else
        return 0;
    const struct access access = {.uid = owner - 1, .cpu = cpu, .operation = OP_WRITE};
    const struct verdict verdict = {
        .reason = REASON_TAKEN_OVER, .bits = bit, .by_watchdog = damage->by_watchdog};

    perf->counts[access.uid % TAKEOVER_BUCKETS] += news;
    log_event(&access, &verdict, 0);
    return 0;
}

/* Whether a running event of perf's needs a filter, such as an offcore response register. */
INLINE bool perf_uses_a_filter(const struct cpu_hw_events *events, __u64 running)
{
    const struct perf_event *const *list =
        (const void *)(address_of(events) + bpf_core_field_offset(events->events));
    __u64 filters = 0;

#pragma nounroll
    for (__u32 i = 0; i < GENERAL_COUNTERS; i++) {
        const struct perf_event *event = NULL;

        bpf_probe_read_kernel(&event, sizeof(void *), list + i);
        filters |= is_nonzero(BPF_CORE_READ(event, hw.extra_reg.reg)) & running >> i;
    }
    return filters;
}

enum perf_step {
    ABOUT_TO_CHANGE,
    ENABLED_ALL,
    ZEROES_USED_COUNTERS,
};

INLINE int look_at_counters(enum perf_step step)
{
    const struct cpu_hw_events *events = bpf_this_cpu_ptr(&cpu_hw_events);
    const __u32 cpu = bpf_get_smp_processor_id();
    struct cpu_record *record = map_at(&cpus, cpu);
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!record || !perf)
        return 0;
    struct claims *claims = &record->claims;
    __u64 running = counters_in_use(events), owned = owned_counters(claims);
    struct damage damage = {.taken = running};

    /* perf writes the whole fixed control from its own copy, which knows of no user. */
    if (running & (ALL_FIXED | TOP_DOWN_EVENTS))
        damage.taken |= ALL_FIXED;
    /* It writes the global control with every bit set, which restarts what users have stopped. */
    if (step == ENABLED_ALL && perf->stopped) {
        damage.disturbed = __sync_lock_test_and_set(&perf->stopped, 0);
        __sync_fetch_and_and(&claims->paused, ~damage.disturbed);
    }
    if (step == ZEROES_USED_COUNTERS)
        damage.disturbed = events->dirty[0];
    bool filtered = step == ENABLED_ALL && (owned & ALL_GENERAL) && (running & ALL_GENERAL) &&
                    perf_uses_a_filter(events, running);
    for (__u32 i = 0; filtered && i < COUNTER_FILTERS; i++)
        damage.filter_holders[i] = __sync_lock_test_and_set(&claims->filter[i], 0);

    if (!filtered && !(owned & (damage.taken | damage.disturbed)))
        return 0;
    damage.by_watchdog = running && running == watchdog_counter(cpu);
    bpf_loop(COUNTERS, report_counter, &damage, 0);
    return 0;
}

SEC("fexit/x86_pmu_enable")
int perf_enabled(void)
{
    return look_at_counters(ENABLED_ALL);
}

/* A user on another CPU can find a counter free, and claim it just after perf has taken it and
 * perf_enabled has looked. This second look comes before perf gives that counter up again. */
SEC("fentry/x86_pmu_disable")
int perf_disabling(void)
{
    return look_at_counters(ABOUT_TO_CHANGE);
}

/* perf's NMI handler calls this last. The handler writes the global control too. */
SEC("fentry/perf_sample_event_took")
int perf_interrupt(void)
{
    return look_at_counters(ENABLED_ALL);
}

/* Before a task that may use rdpmc runs, perf zeroes each counter that it has used since last. */
SEC("fentry/perf_clear_dirty_counters")
int perf_zeroing(void)
{
    return look_at_counters(ZEROES_USED_COUNTERS);
}
