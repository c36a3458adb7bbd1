/* Counts the events that Linux's uncore drivers have open. Those drivers keep their own books, in
 * modules, and take any counter that the books show as free. So from an event's opening to its end,
 * its whole unit counts as perf's. These hooks refuse nothing. */
#include "bpf/uncore.h"

#include "bpf/counters.h"
#include "bpf/log.h"

#define BEGINS(name, text) (bpf_strncmp(name, sizeof(text) - 1, text) == 0)

/* UNITS for an event that is not the uncore's. */
INLINE __u32 unit_of_event(const struct perf_event *event)
{
    char name[16] = "";
    const char *kind = name + sizeof("uncore_") - 1;

    bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(event, pmu, name));
    if (BEGINS(name, "amd_l3"))
        return UNIT_L3;
    if (BEGINS(name, "amd_df"))
        return UNIT_FABRIC;
    if (BEGINS(name, "amd_umc"))
        return UNIT_UMC;
    if (!BEGINS(name, "uncore_"))
        return UNITS;
    /* A kernel that is older than the CPU names a box by its type in the discovery table. */
    if (BEGINS(kind, "pcu") || BEGINS(kind, "type_4"))
        return UNIT_PCU;
    if (BEGINS(kind, "ubox") || BEGINS(kind, "arb") || BEGINS(kind, "clock") ||
        BEGINS(kind, "hac") || BEGINS(kind + 1, "ncu") || BEGINS(kind, "type_5"))
        return UNIT_UBOX;
    if (BEGINS(kind, "cha") || BEGINS(kind, "cbox") || BEGINS(kind, "type"))
        return UNIT_CACHE;
    return UNIT_FREEZE;
}

/* Makes the first slot that holds `from` hold `to`. */
struct exchange {
    __u64 from, to;
    __u32 place; /* a CPU and a unit: the event's, going in or coming out */
    __u32 done;
};

static long exchange_slot(__u32 index, void *context)
{
    struct exchange *exchange = context;
    struct uncore_event *slot = map_at(&uncore_events, index);

    if (!slot || slot->event != exchange->from)
        return 0;

    const __u32 former = slot->place;

    if (__sync_val_compare_and_swap(&slot->event, exchange->from, exchange->to) != exchange->from)
        return 0;
    if (exchange->to)
        slot->place = exchange->place;
    else
        exchange->place = former;
    exchange->done = true;
    return 1;
}

#define PLACE(cpu, unit) ((cpu)*UNITS + (unit))

INLINE struct unit_claim *claim_at(__u32 place)
{
    struct domain *domain = domain_of(place / UNITS, place % UNITS);

    return domain ? &domain->units[opaque(place) % UNITS] : NULL;
}

INLINE void log_loss(__u32 owner, __u32 place)
{
    const struct access access = {.uid = uid_of_owner(owner - 1),
                                  .job = (__u16)JOB_OF_OWNER(owner - 1),
                                  .cpu = (__u16)(place / UNITS),
                                  .operation = OP_WRITE};
    const struct verdict verdict = {.reason = REASON_TAKEN_OVER, .bits = UNIT_BIT(place % UNITS)};

    add_to_log(&access, &verdict, 0);
}

/* In an upgrade one set of programs counts the event, and whichever is first frees its slot. */
SEC("lsm/perf_event_alloc")
int BPF_PROG(note_uncore_event, struct perf_event *event)
{
    const __u32 unit = unit_of_event(event);

    if (unit == UNITS || state.counting_set != program_set)
        return 0;

    struct exchange exchange = {0, address_of(event), PLACE((__u32)event->cpu, unit), false};
    struct unit_claim *claim = claim_at(exchange.place);

    if (!claim)
        return 0;
    bpf_loop(MAX_UNCORE_EVENTS, exchange_slot, &exchange, 0);
    if (exchange.done)
        __sync_fetch_and_add(&claim->perf_events, 1);

    const __u32 owner = READ_ONCE(claim->owner);

    if (owner && !__sync_lock_test_and_set(&claim->disturbed, true))
        log_loss(owner, exchange.place);
    return 0;
}

/* Linux 6.12 has no LSM hook here, but every kernel has this function. */
SEC("fentry/security_perf_event_free")
int BPF_PROG(forget_uncore_event, struct perf_event *event)
{
    struct exchange exchange = {.from = address_of(event)};

    if (unit_of_event(event) == UNITS)
        return 0;
    bpf_loop(MAX_UNCORE_EVENTS, exchange_slot, &exchange, 0);

    struct unit_claim *claim = exchange.done ? claim_at(exchange.place) : NULL;

    if (claim)
        __sync_fetch_and_sub(&claim->perf_events, 1);
    return 0;
}
