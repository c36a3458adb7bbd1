/* Intel's and AMD's counters agree in all that is modelled here. What differs is in the data. */
#include "counters.h"

#define BIT(n) (UINT64_C(1) << (n))
/* The event, with AMD's high bits, and the unit mask. */
#define SELECT_EVENT UINT64_C(0xf0000ffff)

enum {
    SELECT_USER = 1 << 16,
    SELECT_KERNEL = 1 << 17,
    SELECT_INTERRUPT = 1 << 20,
    SELECT_ENABLE = 1 << 22,

    /* The fixed control has four bits for each counter. */
    FIXED_KERNEL = 1,
    FIXED_USER = 2,
    FIXED_INTERRUPT = 8,

    FIRST_FIXED_BIT = 32, /* in the global control and status */
    RDPMC_FIXED = 1 << 30,
    RDPMC_METRICS = 1 << 29,
};

/* A counter that is enabled, and how it is programmed. */
struct running {
    struct counter *counter;
    uint64_t global_bit;
    uint64_t rate;
    bool in_ring[RINGS];
    bool interrupts;
};

void reset_counters(struct counters *counters, enum core_type type)
{
    /* On a CPU without a global control, each counter obeys its event select alone. */
    *counters = (struct counters){.global_control = UINT64_MAX};
    for (size_t i = 0; i < description.msr_count; i++) {
        const struct definition *msr = &description.msrs[i].on[type];

        if (msr->kind == KIND_COUNTER)
            counters->general[msr->index].width = msr->width;
        else if (msr->kind == KIND_FIXED_COUNTER)
            counters->fixed[msr->index] = (struct counter){0, msr->width, msr->event};
        else if (msr->kind == KIND_GLOBAL_CONTROL)
            counters->global_control = msr->value;
    }
}

static size_t list_running(struct counters *counters, struct running list[2 * MAX_COUNTERS])
{
    size_t count = 0;

    for (unsigned i = 0; i < MAX_COUNTERS; i++) {
        uint64_t select = counters->selects[i], control = counters->fixed_control >> (4 * i);

        if (select & SELECT_ENABLE && counters->global_control & BIT(i))
            list[count++] = (struct running){
                .counter = &counters->general[i],
                .global_bit = BIT(i),
                .rate = event_rate(select & SELECT_EVENT),
                .in_ring = {select & SELECT_KERNEL, select & SELECT_USER},
                .interrupts = select & SELECT_INTERRUPT,
            };
        if (control & (FIXED_KERNEL | FIXED_USER) &&
            counters->global_control & BIT(FIRST_FIXED_BIT + i))
            list[count++] = (struct running){
                .counter = &counters->fixed[i],
                .global_bit = BIT(FIRST_FIXED_BIT + i),
                .rate = event_rate(counters->fixed[i].event),
                .in_ring = {control & FIXED_KERNEL, control & FIXED_USER},
                .interrupts = control & FIXED_INTERRUPT,
            };
    }
    return count;
}

static uint64_t events_in(uint64_t instructions, uint64_t rate)
{
    return (uint64_t)((unsigned __int128)instructions * rate / 1000);
}

uint64_t events_since_reset(const struct counters *counters, uint64_t event)
{
    return events_in(counters->instructions[RING_KERNEL] + counters->instructions[RING_USER],
                     event_rate(event));
}

bool count_instructions(struct counters *counters, enum ring ring, uint64_t instructions)
{
    struct running list[2 * MAX_COUNTERS];
    size_t count = list_running(counters, list);
    uint64_t before = counters->instructions[ring], after = before + instructions;
    bool interrupt = false;

    counters->instructions[ring] = after;
    for (const struct running *running = list; running < list + count; running++) {
        struct counter *counter = running->counter;
        uint64_t max = low_bits(counter->width);
        /* The difference of two totals, so that rounding does not add up. */
        uint64_t events = events_in(after, running->rate) - events_in(before, running->rate);

        if (!running->in_ring[ring])
            continue;
        if (events > max - counter->value) {
            counters->status |= running->global_bit;
            interrupt |= running->interrupts;
        }
        counter->value = (counter->value + events) & max;
    }
    return interrupt;
}

uint64_t instructions_until_interrupt(struct counters *counters)
{
    struct running list[2 * MAX_COUNTERS];
    size_t count = list_running(counters, list);
    uint64_t least = UINT64_MAX;

    for (const struct running *running = list; running < list + count; running++) {
        unsigned __int128 room = low_bits(running->counter->width) - running->counter->value;

        if (running->interrupts && running->rate && room * 1000 / running->rate < least)
            least = (uint64_t)(room * 1000 / running->rate);
    }
    return least;
}

/* IA32_PERF_GLOBAL_INUSE: which counters are programmed, and in bit 63 whether any interrupts. */
static uint64_t in_use(const struct counters *counters)
{
    uint64_t bits = 0;

    for (unsigned i = 0; i < MAX_COUNTERS; i++) {
        uint64_t select = counters->selects[i], control = counters->fixed_control >> (4 * i);

        if (select & 0xff)
            bits |= BIT(i);
        if (control & (FIXED_KERNEL | FIXED_USER))
            bits |= BIT(FIRST_FIXED_BIT + i);
        if (select & SELECT_INTERRUPT || control & FIXED_INTERRUPT)
            bits |= BIT(63);
    }
    return bits;
}

uint64_t read_counter_register(const struct counters *counters, const struct definition *msr)
{
    switch (msr->kind) {
    case KIND_SELECT:
        return counters->selects[msr->index];
    case KIND_COUNTER:
    case KIND_COUNTER_32:
        return counters->general[msr->index].value;
    case KIND_FIXED_COUNTER:
        return counters->fixed[msr->index].value;
    case KIND_FIXED_CONTROL:
        return counters->fixed_control;
    case KIND_GLOBAL_CONTROL:
        return counters->global_control;
    case KIND_STATUS:
        return counters->status;
    case KIND_IN_USE:
        return in_use(counters);
    default:
        return 0;
    }
}

static void set_counter(struct counter *counter, uint64_t value)
{
    counter->value = value & low_bits(counter->width);
}

void write_counter_register(struct counters *counters, const struct definition *msr, uint64_t value)
{
    switch (msr->kind) {
    case KIND_SELECT:
        counters->selects[msr->index] = value;
        break;
    case KIND_COUNTER:
        set_counter(&counters->general[msr->index], value);
        break;
    case KIND_COUNTER_32:
        set_counter(&counters->general[msr->index], (uint64_t)(int32_t)value);
        break;
    case KIND_FIXED_COUNTER:
        set_counter(&counters->fixed[msr->index], value);
        break;
    case KIND_FIXED_CONTROL:
        counters->fixed_control = value;
        break;
    case KIND_GLOBAL_CONTROL:
        counters->global_control = value;
        break;
    case KIND_STATUS_CLEAR:
        counters->status &= ~value;
        break;
    case KIND_STATUS_SET:
        counters->status |= value;
        break;
    default:
        break;
    }
}

bool read_counter_by_number(const struct counters *counters, uint32_t number, uint64_t *value)
{
    const struct counter *bank = number & RDPMC_FIXED ? counters->fixed : counters->general;
    uint32_t index = number & ~(uint32_t)RDPMC_FIXED;

    /* The top-down metrics come with fixed counter 3. They are not modelled, and read zero. */
    if (number == RDPMC_METRICS && counters->fixed[3].width) {
        *value = 0;
        return true;
    }
    if (index >= MAX_COUNTERS || !bank[index].width)
        return false;
    *value = bank[index].value;
    return true;
}
