#include "boxes.h"

#include <pthread.h>

#define NS_PER_SECOND 1000000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* For each package, by its first CPU. */
static uint64_t counted_until[MAX_CPUS];
static bool all_frozen[MAX_CPUS];

void reset_boxes(void)
{
    for (unsigned i = 0; i < MAX_CPUS; i++)
        all_frozen[i] = false;
}

static _Atomic uint64_t *value_of(const struct cpu *cpu, struct msr *msr)
{
    return &msr->values[cpu->first_in[msr->on[BIG].scope]];
}

static struct msr *below(const struct msr *counter, uint64_t distance)
{
    return find_msr(counter->address - (uint32_t)distance);
}

static bool is_frozen(const struct cpu *cpu, const struct msr *counter)
{
    struct msr *control =
        counter->on[BIG].control ? below(counter, counter->on[BIG].control) : NULL;

    return control && *value_of(cpu, control) & control->on[BIG].freeze;
}

/* Events for each second. Each further package has as much traffic again as the first. */
static uint64_t rate_of(const struct cpu *cpu, const struct msr *counter)
{
    const struct definition *definition = &counter->on[BIG];
    const uint64_t select = *value_of(cpu, below(counter, definition->select));

    if (!(select & definition->enable) || is_frozen(cpu, counter) ||
        (definition->global && all_frozen[cpu->first_in[SCOPE_PACKAGE]]))
        return 0;
    return traffic_rate(select & definition->event) * (cpu->package + 1);
}

static uint64_t events_until(uint64_t nanoseconds, uint64_t rate)
{
    return (uint64_t)((unsigned __int128)nanoseconds * rate / NS_PER_SECOND);
}

static void advance(const struct cpu *cpu, struct msr *counter, uint64_t from, uint64_t to)
{
    const struct definition *definition = &counter->on[BIG];
    const uint64_t rate = rate_of(cpu, counter), max = low_bits(definition->width);
    const uint64_t sum =
        *value_of(cpu, counter) + events_until(to, rate) - events_until(from, rate);

    if (definition->sticks)
        *value_of(cpu, counter) = sum > max ? max << 1 | 1 : sum;
    else
        *value_of(cpu, counter) = sum & max;
}

/* Brings every counter of the CPU's package up to date. */
static void catch_up_package(const struct cpu *cpu)
{
    const unsigned first = cpu->first_in[SCOPE_PACKAGE];
    const uint64_t now = (uint64_t)qemu_clock_get_ns(QEMU_GUEST_CLOCK);

    for (size_t i = 0; i < description.msr_count; i++) {
        struct msr *msr = &description.msrs[i];

        for (const struct cpu *sharer = &cpus[first];
             msr->on[BIG].kind == KIND_BOX_COUNTER && sharer < cpus + MAX_CPUS && sharer->qemu &&
             sharer->package == cpu->package;
             sharer++) {
            if (sharer->first_in[msr->on[BIG].scope] == sharer->index)
                advance(sharer, msr, counted_until[first], now);
        }
    }
    counted_until[first] = now;
}

uint64_t read_box_register(const struct cpu *cpu, struct msr *msr)
{
    pthread_mutex_lock(&lock);
    catch_up_package(cpu);

    const uint64_t value = *value_of(cpu, msr);

    pthread_mutex_unlock(&lock);
    return value;
}

/* After the core's six come four counters of the fabric, the L3 cache's six, and the fabric's rest.
 */
bool read_box_by_number(const struct cpu *cpu, uint32_t number, uint64_t *value)
{
    const uint32_t of_fabric = number < 10 ? number - 6 : number - 12;
    struct msr *counter = find_msr(number >= 10 && number < 16 ? 0xc0010231 + 2 * (number - 10)
                                                               : 0xc0010241 + 2 * of_fabric);

    if (number < 6 || number >= 28 || !counter)
        return false;
    *value = read_box_register(cpu, counter);
    return true;
}

static void reset_box(const struct cpu *cpu, const struct msr *control, uint64_t value)
{
    for (size_t i = 0; i < description.msr_count; i++) {
        struct msr *counter = &description.msrs[i];
        const struct definition *definition = &counter->on[BIG];

        if (definition->kind != KIND_BOX_COUNTER || below(counter, definition->control) != control)
            continue;
        if (value & control->on[BIG].clear)
            *value_of(cpu, below(counter, definition->select)) = 0;
        if (value & control->on[BIG].clear << 1)
            *value_of(cpu, counter) = 0;
    }
}

/* A global control with no bit to thaw is frozen just while its bit is set. One with no bit to
 * freeze, while its other bit is clear. Where it has both, they act once, and read as zero. */
static uint64_t control_all(const struct cpu *cpu, const struct definition *global, uint64_t value)
{
    bool *frozen = &all_frozen[cpu->first_in[SCOPE_PACKAGE]];

    if (!global->freeze || !global->thaw) {
        *frozen = value & global->freeze || global->thaw & ~value;
        return value;
    }
    *frozen = value & global->freeze || (*frozen && !(value & global->thaw));
    return value & ~(global->freeze | global->thaw);
}

void write_box_register(const struct cpu *cpu, struct msr *msr, uint64_t value)
{
    const struct definition *definition = &msr->on[BIG];

    pthread_mutex_lock(&lock);
    catch_up_package(cpu);
    if (definition->kind == KIND_BOX_GLOBAL)
        value = control_all(cpu, definition, value);
    if (definition->clear)
        reset_box(cpu, msr, value);
    *value_of(cpu, msr) = value & ~(definition->clear * 3);
    pthread_mutex_unlock(&lock);
}
