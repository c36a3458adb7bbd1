#include "tools/stat/taps.h"

#include "bpf/uncore_claims.h"
#include "tools/stat/counter.h"
#include "util/ask.h"
#include "util/memory.h"

#include <stdlib.h>

#define CACHE_LINE 64
#define FABRIC_COUNTERS 4
/* A memory controller's counter does not wrap. It sticks, and sets this bit. */
#define UMC_STUCK (1ULL << 48)
#define RDT_FAULTS (3ULL << 62)

static int get(const struct pmu *pmu, unsigned cpu, uint32_t msr, uint64_t *value)
{
    return pmu->registers->read(pmu->registers, cpu, msr, value);
}

/* Root is not confined, and its plan has no rules for the boxes. */
static int put(const struct pmu *pmu, unsigned cpu, uint32_t msr, uint64_t value)
{
    if (!identity_is_root(&pmu->who) && !pmu_may_write(pmu, cpu, msr, value))
        return -EACCES;

    int error = pmu->registers->write(pmu->registers, cpu, msr, value);

    return error == -EPERM ? WRITES_REFUSED : error;
}

static bool box_is_granted(const struct pmu *pmu, unsigned cpu, const struct box *box,
                           unsigned number)
{
    if (identity_is_root(&pmu->who))
        return (int)number < machine_members(pmu->machine, box->type);
    return pmu_may_write(pmu, cpu, box->selects[0], 0) && pmu_may_read(pmu, cpu, box->counts[0]);
}

bool taps_are_granted(const struct pmu *pmu, const struct means *means, unsigned cpu)
{
    struct box boxes[MAX_BOXES];

    return means_find_boxes(means, pmu->machine, boxes) && box_is_granted(pmu, cpu, boxes, 0);
}

/* A counter that runs and has no owner is root's, or an event of perf's that is older than the
 * gate. */
static int start(struct taps *taps, const struct pmu *pmu, const struct box *box, unsigned index,
                 struct tap tap)
{
    uint64_t found = 0;

    tap.select = box->selects[index];
    tap.count = box->counts[index];
    tap.filter = taps->means->filter ? box->filter : 0;

    int error = get(pmu, tap.cpu, tap.select, &found);

    /* RDT's select starts nothing, and resctrl leaves its last event there. */
    if (!error && found & starting_bits(box->select_role) && taps->means->unit != UNIT_RDT)
        error = -EBUSY;
    if (error)
        return error;
    /* Before the write, since the gate records a claim even if the driver then refuses. */
    *APPEND(taps->items, taps->count) = tap;
    error = put(pmu, tap.cpu, tap.select, tap.code);
    if (!error && tap.filter)
        error = put(pmu, tap.cpu, tap.filter, taps->means->filter);
    if (!error && box->control)
        error = put(pmu, tap.cpu, box->control, 0); /* in case it was left frozen */
    if (!error && taps->means->unit == UNIT_UMC)
        error = put(pmu, tap.cpu, tap.count, 0);
    return error;
}

/* From the box's last counter down, which is the only one that Ice Lake's arbiter has. */
static int start_box(struct taps *taps, const struct pmu *pmu, const struct box *box,
                     struct tap tap)
{
    unsigned index = box->counter_count;
    int error = 0;

    for (tap.direction = 0; tap.direction < DIRECTIONS && !error; tap.direction++) {
        tap.code = taps->means->codes[tap.direction];
        if (tap.code)
            error = start(taps, pmu, box, --index, tap);
    }
    return error;
}

/* AMD's boxes have one counter each. */
static int start_channels(struct taps *taps, const struct pmu *pmu, const struct box *boxes,
                          struct tap tap)
{
    const struct traffic_facts facts = traffic_facts_of(pmu->machine, tap.cpu);
    int error = facts.counters_per_channel < BOTH_WAYS ? -EIO : 0;

    for (unsigned channel = 0; channel < facts.channels && !error; channel++) {
        for (tap.direction = 0; tap.direction < BOTH_WAYS && !error; tap.direction++) {
            const unsigned number = channel * facts.counters_per_channel + tap.direction;

            tap.code = taps->means->codes[tap.direction];
            error = number < MAX_BOXES && boxes[number].type
                        ? start(taps, pmu, &boxes[number], 0, tap)
                        : -EIO;
        }
    }
    return error;
}

/* Each counter sees one of two channels at any time, and so half of their traffic. */
static int start_fabric(struct taps *taps, const struct pmu *pmu, const struct box *boxes,
                        struct tap tap)
{
    int error = 0;

    tap.direction = BOTH_WAYS;
    tap.bytes *= 2;
    for (unsigned i = 0; i < FABRIC_COUNTERS && !error; i++) {
        tap.code = fabric_code(taps->means, 2 * i + i % 2);
        tap.other_code = fabric_code(taps->means, 2 * i + 1 - i % 2);
        error = start(taps, pmu, &boxes[i], 0, tap);
    }
    return error;
}

static int start_rdt(struct taps *taps, const struct pmu *pmu, const struct box *box,
                     struct tap tap)
{
    const struct traffic_facts facts = traffic_facts_of(pmu->machine, tap.cpu);

    if (!facts.rdt_bytes || facts.rdt_width > 62)
        return -EIO;
    tap.bytes = facts.rdt_bytes;
    tap.width_mask = bit_range(0, facts.rdt_width - 1);
    return start_box(taps, pmu, box, tap);
}

/* A package that has fewer boxes than another faults on the first that it lacks. */
static int start_boxes(struct taps *taps, const struct pmu *pmu, const struct box *boxes,
                       unsigned count, struct tap tap)
{
    for (unsigned i = 0; i < count && box_is_granted(pmu, tap.cpu, &boxes[i], i); i++) {
        const size_t before = taps->count;
        int error = start_box(taps, pmu, &boxes[i], tap);

        if (error)
            return error == -EIO && i && taps->count == before ? 0 : error;
    }
    return 0;
}

/* An earlier tool may have left every box frozen, and a client's are so after a reset. */
static int thaw(const struct pmu *pmu, unsigned cpu)
{
    const struct catalog *catalog = catalog_get();
    int error = 0;

    for (size_t i = 0; i < catalog->type_count && !error; i++) {
        const struct register_type *type = &catalog->types[i];

        if (role_is_freeze(type->role) && !type->in_table &&
            machine_meets(pmu->machine, &type->when))
            error = put(pmu, cpu, type->msr, thawing_value(type->role));
    }
    /* A user cannot read the discovery table, but the policy in force has what root found there. */
    for (size_t i = 0; i < pmu->plan.rule_count && !error; i++) {
        const struct plan_rule *rule = &pmu->plan.rules[i];

        if (role_is_freeze(rule->role) && rule->in_table)
            return put(pmu, cpu, rule->msr, thawing_value(rule->role));
    }
    return error;
}

int taps_open(struct taps *taps, const struct pmu *pmu, unsigned cpu, unsigned package)
{
    struct box boxes[MAX_BOXES];
    const unsigned count = means_find_boxes(taps->means, pmu->machine, boxes);
    const struct tap tap = {.cpu = cpu,
                            .package = package,
                            .bytes = CACHE_LINE,
                            .width_mask = (1ULL << boxes->width) - 1};

    switch (taps->means->unit) {
    case UNIT_UMC:
        return start_channels(taps, pmu, boxes, tap);
    case UNIT_FABRIC:
        return start_fabric(taps, pmu, boxes, tap);
    case UNIT_RDT:
        return start_rdt(taps, pmu, boxes, tap);
    default:
        return start_boxes(taps, pmu, boxes, count, tap) ?: thaw(pmu, cpu);
    }
}

static int state_of_unit(const struct tap *tap, const struct taps *taps, const struct pmu *pmu)
{
    return ask_counter_state(pmu->registers, tap->cpu, FIRST_UNIT_COUNTER + taps->means->unit);
}

static bool holds_our_event(const struct tap *tap, const struct pmu *pmu)
{
    uint64_t now = 0;

    return get(pmu, tap->cpu, tap->select, &now) == 0 && now == tap->code;
}

bool tap_is_ours(const struct tap *tap, const struct taps *taps, const struct pmu *pmu)
{
    const int state = state_of_unit(tap, taps, pmu);

    return (state < 0 || state == COUNTER_YOURS) && holds_our_event(tap, pmu);
}

/* Leaves a select alone if somebody else has started another event with it. */
static int stop(const struct tap *tap, const struct taps *taps, const struct pmu *pmu)
{
    const int state = state_of_unit(tap, taps, pmu);
    uint64_t now = 0;

    if (state >= 0 && state & COUNTER_PERFS)
        return state & COUNTER_YOURS ? -EBUSY : 0;
    if ((state >= 0 && !(state & COUNTER_YOURS)) || get(pmu, tap->cpu, tap->select, &now) ||
        (now && now != tap->code))
        return 0;
    return (tap->filter ? put(pmu, tap->cpu, tap->filter, 0) : 0)
               ?: put(pmu, tap->cpu, tap->select, 0);
}

int taps_close(struct taps *taps, const struct pmu *pmu)
{
    int error = 0;

    for (size_t i = 0; i < taps->count; i++)
        error = first_error(error, stop(&taps->items[i], taps, pmu));
    free(taps->items);
    taps->items = NULL;
    taps->count = 0;
    if (error == -EBUSY)
        return failure(error, "your uncore counters cannot be stopped while the kernel uses their "
                              "unit; run `msrgate release` afterwards");
    if (error && error != WRITES_REFUSED)
        report_errno(error, "cannot stop the uncore counters that were borrowed");
    return error;
}

static void take_turn(struct tap *tap, const struct taps *taps, const struct pmu *pmu)
{
    const uint64_t next = tap->other_code;

    /* The takeover is reported when the session next looks for one. */
    if (!tap_is_ours(tap, taps, pmu) || put(pmu, tap->cpu, tap->select, next))
        return;
    tap->other_code = tap->code;
    tap->code = next;
}

int tap_advance(struct tap *tap, const struct taps *taps, const struct pmu *pmu, uint64_t *bytes)
{
    const enum uncore_unit unit = taps->means->unit;
    uint64_t now = 0;
    int error = get(pmu, tap->cpu, tap->count, &now);

    if (error || (unit == UNIT_RDT && now & RDT_FAULTS))
        return error ?: -EIO;
    if (unit == UNIT_UMC && now & UMC_STUCK)
        return -ETIME;
    *bytes = ((now - tap->last) & tap->width_mask) * tap->bytes;
    tap->last = now;
    if (unit == UNIT_UMC && now >= UMC_STUCK / 2 && put(pmu, tap->cpu, tap->count, 0) == 0)
        tap->last = 0;
    if (tap->other_code)
        take_turn(tap, taps, pmu);
    return 0;
}
