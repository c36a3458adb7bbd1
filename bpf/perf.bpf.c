/* Notices when the kernel's perf spoils a user's counter. perf goes by its own records and cannot
 * be refused, so these programs only report: they log the event, and keep what ask.h answers from.
 *
 * perf starts and stops its events on their own CPU, with interrupts off, between x86_pmu_disable
 * and x86_pmu_enable. So a look at both ends sees every counter that it takes, for however short a
 * time. Two more programs cover its NMI handler and its zeroing of counters. docs/perf.md lists the
 * rare writes that none of them sees. The kernel may skip a tracing program while a preempted task
 * is inside it, but nothing is preempted with interrupts off.
 *
 * An NMI can arrive while this CPU holds the lock of its claims. These programs therefore do not
 * take that lock, and change the claims only by single atomic operations. */
#include "bpf/counters.h"
#include "bpf/log.h"

#define COUNTERS (GENERAL_COUNTERS + FIXED_COUNTERS)
/* perf's top-down events, which it numbers from 48, run on fixed counter 3. */
#define TOP_DOWN_EVENTS (0xffULL << 48)

/* What perf has just done to the counters of this CPU. */
struct damage {
    struct claims *claims;
    struct takeover_record *perf;
    __u64 taken;     /* reprogrammed, so their claims end */
    __u64 disturbed; /* zeroed, restarted, or counting with perf's filter */
    __u64 to_log;    /* those of either kind that no entry names yet */
    __u8 by_watchdog;
};

/* One entry names all the counters that an owner has lost. */
INLINE void log_takeover(struct damage *damage, __u32 owner)
{
    const struct access access = {.uid = uid_of_owner(owner - 1),
                                  .job = (__u16)JOB_OF_OWNER(owner - 1),
                                  .cpu = (__u16)bpf_get_smp_processor_id(),
                                  .operation = OP_WRITE};
    const struct verdict verdict = {.reason = REASON_TAKEN_OVER,
                                    .bits = damage->to_log &
                                            ~counters_not_owned_by(damage->claims, owner),
                                    .by_watchdog = damage->by_watchdog};

    damage->to_log &= ~verdict.bits;
    add_to_log(&access, &verdict, 0);
}

static long report_counter(__u32 index, void *context)
{
    struct damage *damage = context;
    struct takeover_record *perf = damage->perf;
    __u32 counter =
        index < GENERAL_COUNTERS ? index : index - GENERAL_COUNTERS + FIRST_FIXED_COUNTER;
    __u64 bit = 1ULL << (counter & 63);
    __u32 *claim = owner_of(damage->claims, counter), owner = READ_ONCE(*claim);

    if (!owner || !((damage->taken | damage->disturbed) & bit))
        return 0;
    if (damage->to_log & bit)
        log_takeover(damage, owner);
    if (damage->taken & bit) {
        __sync_val_compare_and_swap(claim, owner, 0);
    } else {
        /* Counting each repeat could bring the count round to where it was at the last question. */
        __u64 repeated = __sync_fetch_and_or(&perf->disturbed, bit);

        if (repeated & __sync_fetch_and_or(&perf->counted, bit) & bit)
            return 0;
    }
    perf->counts[(owner - 1) % TAKEOVER_BUCKETS]++;
    return 0;
}

/* Writing to the log takes the lock of a hash bucket. Two CPUs could each be holding one when an
 * NMI arrives, and each NMI could want the other's. So only one NMI at a time writes to the log.
 * Any other still tells the owner through ask.h, and is counted among the log's losses. */
INLINE void report(struct damage *damage, bool in_nmi)
{
    bool may_log = !in_nmi || !__sync_lock_test_and_set(&logging_in_nmi, 1);

    if (!may_log) {
        damage->to_log = 0;
        __sync_fetch_and_add(&state.unlogged, 1);
    }
    bpf_loop(COUNTERS, report_counter, damage, 0);
    if (in_nmi && may_log)
        logging_in_nmi = 0;
}

/* A bit for each filter, such as an offcore response register, that a running event of perf's uses
 * and that a user has written. */
INLINE __u64 filters_in_use(const struct cpu_hw_events *events, __u64 running,
                            const struct takeover_record *perf)
{
    const struct perf_event *const *list =
        (const void *)(address_of(events) + bpf_core_field_offset(events->events));
    __u64 filters = 0;

#pragma nounroll
    for (__u32 i = 0; i < GENERAL_COUNTERS; i++) {
        const struct perf_event *event = NULL;

        bpf_probe_read_kernel(&event, sizeof(void *), list + i);
        __u32 msr = BPF_CORE_READ(event, hw.extra_reg.reg);
        __u64 has_one = is_nonzero(msr) & running >> i;

        for (__u32 filter = 0; filter < COUNTER_FILTERS; filter++)
            filters |= (has_one & ~is_nonzero(msr ^ perf->filters[filter])) << filter;
    }
    return filters;
}

/* Takes those filters from their last writers, and returns the writers' general counters. */
INLINE __u64 lose_filters(struct claims *claims, __u64 filters)
{
    __u64 counters = 0;

#pragma nounroll
    for (__u32 i = 0; i < COUNTER_FILTERS; i++) {
        if (filters >> i & 1)
            counters |=
                ~counters_not_owned_by(claims, __sync_lock_test_and_set(&claims->filter[i], 0));
    }
    return counters & ALL_GENERAL;
}

enum perf_step {
    ABOUT_TO_CHANGE,
    ENABLED_ALL,
    HANDLED_NMI,
    ABOUT_TO_ZERO,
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
    __u64 running = counters_in_use(events);
    __u64 owned = has_other_owner(claims, 0) ? owned_counters(claims) : 0; /* mostly none are */
    struct damage damage = {.claims = claims, .perf = perf, .taken = running};

    /* perf writes the whole fixed control from its own copy, which knows of no user. */
    if (running & (ALL_FIXED | TOP_DOWN_EVENTS))
        damage.taken |= ALL_FIXED;
    /* It writes the global control with every bit set, which restarts what users have stopped. */
    if ((step == ENABLED_ALL || (step == HANDLED_NMI && running)) &&
        (perf->stopped | claims->paused))
        damage.disturbed = __sync_lock_test_and_set(&perf->stopped, 0) |
                           __sync_lock_test_and_set(&claims->paused, 0);
    if (step == ENABLED_ALL && (owned & ALL_GENERAL) && (running & ALL_GENERAL))
        damage.disturbed |= lose_filters(claims, filters_in_use(events, running, perf));
    if (step == ABOUT_TO_ZERO)
        damage.disturbed = events->dirty[0];

    damage.to_log = owned & (damage.taken | damage.disturbed);
    if (!damage.to_log)
        return 0;
    damage.by_watchdog = running && running == watchdog_counter(cpu);
    report(&damage, step == HANDLED_NMI);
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

/* The counters' NMI handler calls this last, after it has written the global control. The handler
 * of AMD's IBS calls it too and writes nothing, hence the test that perf runs a counter here. */
SEC("fentry/perf_sample_event_took")
int perf_interrupt(void)
{
    return look_at_counters(HANDLED_NMI);
}

/* Before a task that may use rdpmc runs, perf zeroes each counter that it has used and given up. */
SEC("fentry/perf_clear_dirty_counters")
int perf_zeroing(void)
{
    return look_at_counters(ABOUT_TO_ZERO);
}
