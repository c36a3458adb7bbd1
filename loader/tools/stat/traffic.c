#include "tools/stat/traffic.h"

#include "report/obstacles.h"
#include "tools/stat/counter.h"
#include "util/ask.h"

#include <math.h>
#include <string.h>

#define MAX_BYTES_PER_SECOND 0x1p39 /* through one counter */
#define POLLS_PER_LAP 4
#define SECONDS_PER_TURN 0.1

const struct means *traffic_choose(const struct pmu *pmu, const struct cpuset *cpus,
                                   enum total_state *state)
{
    *state = TOTAL_UNSUPPORTED;
    for (const struct means *means = NULL; (means = means_after(pmu->machine, means));) {
        *state = TOTAL_UNCORE_NOT_GRANTED;
        FOR_EACH_CPU (cpu, cpus) {
            if (taps_are_granted(pmu, means, cpu))
                return means;
        }
    }
    return NULL;
}

static void spoil_all(struct traffic *traffic, enum total_state state, unsigned cpu,
                      unsigned obstacles)
{
    for (size_t i = 0; i < traffic->total_count; i++) {
        total_spoil(traffic->totals[i], state, cpu);
        traffic->totals[i]->obstacles |= obstacles;
    }
}

static enum event_scope scope_of(const struct pmu *pmu, const struct means *means)
{
    if (means->unit >= UNIT_L3)
        return SCOPE_L3;
    return machine_has_uncore_per_die(pmu->machine) ? SCOPE_DIE : SCOPE_PACKAGE;
}

static unsigned obstacles_of_unit(const struct pmu *pmu, enum uncore_unit unit, unsigned cpu)
{
    const unsigned obstacle =
        obstacle_of_state(ask_counter_state(pmu->registers, cpu, FIRST_UNIT_COUNTER + unit));

    if (obstacle == OBSTACLE_PERF)
        return unit == UNIT_RDT ? OBSTACLE_RESCTRL : OBSTACLE_PERF_UNCORE;
    return obstacle == OBSTACLE_OTHER_USER ? OBSTACLE_OTHER_USER_UNCORE : obstacle;
}

/* `where` gathers the CPUs and the packages that are counted. */
static int open_domain(struct traffic *traffic, const struct pmu *pmu, unsigned cpu,
                       struct total *where)
{
    const struct means *means = traffic->taps.means;
    const unsigned package = pmu->package_of(cpu);
    struct cpuset sharers = {0};
    unsigned index = 0;

    /* We ask first, because a refused write would be logged. */
    where->obstacles = obstacles_of_unit(pmu, means->unit, cpu);
    if (where->obstacles)
        return -EBUSY;
    while (index < where->package_count && where->packages[index].number != package)
        index++;
    if (index == MAX_PACKAGES || pmu->siblings(cpu, scope_of(pmu, means), &sharers))
        return -EIO;
    where->packages[index].number = package;
    where->package_count += index == where->package_count;
    where->cpus = cpuset_union(&where->cpus, &sharers);
    return taps_open(&traffic->taps, pmu, cpu, index);
}

void traffic_open(struct traffic *traffic, const struct pmu *pmu, const struct cpuset *cpus)
{
    struct total where = {0};

    FOR_EACH_CPU (cpu, cpus) {
        if (cpuset_has(&where.cpus, cpu) || !taps_are_granted(pmu, traffic->taps.means, cpu))
            continue;

        const int error = open_domain(traffic, pmu, cpu, &where);

        if (!error)
            continue;
        spoil_all(traffic, error == -EACCES ? TOTAL_UNCORE_NOT_GRANTED : total_state_after(error),
                  cpu, error == WRITES_REFUSED ? obstacle_to_writing() : where.obstacles);
        taps_close(&traffic->taps, pmu);
        return;
    }
    for (size_t i = 0; i < traffic->total_count; i++) {
        struct total *total = traffic->totals[i];

        total->means = traffic->taps.means;
        total->cpus = where.cpus;
        total->package_count = where.package_count;
        memcpy(total->packages, where.packages, sizeof(where.packages));
    }
}

static void add_bytes(struct traffic *traffic, const struct tap *tap, uint64_t bytes)
{
    for (size_t i = 0; i < traffic->total_count; i++) {
        struct total *total = traffic->totals[i];
        const enum direction wanted = total->event.source.direction;

        if (wanted == tap->direction || wanted == BOTH_WAYS) {
            total->count += bytes;
            total->packages[tap->package].bytes += bytes;
        }
    }
}

static void advance_all(struct traffic *traffic, const struct pmu *pmu, double now, bool counts)
{
    for (size_t i = 0; traffic->taps.items && i < traffic->taps.count; i++) {
        struct tap *tap = &traffic->taps.items[i];
        uint64_t bytes = 0;
        const int error = tap_advance(tap, &traffic->taps, pmu, &bytes);

        if (error)
            spoil_all(traffic, error == -ETIME ? TOTAL_WRAPS_MISSED : TOTAL_UNREADABLE, tap->cpu,
                      0);
        else if (counts)
            add_bytes(traffic, tap, bytes);
    }
    traffic->last_time = now;
}

void traffic_start(struct traffic *traffic, const struct pmu *pmu, double now)
{
    advance_all(traffic, pmu, now, false);
}

/* The least time in which a counter can wrap around. */
static double lap_seconds(const struct tap *tap)
{
    return (double)tap->width_mask * (double)tap->bytes / MAX_BYTES_PER_SECOND;
}

void traffic_poll(struct traffic *traffic, const struct pmu *pmu, double now)
{
    const struct tap *any = traffic->taps.items;

    if (any && now - traffic->last_time >= lap_seconds(any))
        spoil_all(traffic, TOTAL_WRAPS_MISSED, any->cpu, 0);
    advance_all(traffic, pmu, now, true);
}

double traffic_interval(const struct traffic *traffic)
{
    const struct tap *any = traffic->taps.items;

    if (!any)
        return INFINITY;
    return any->other_code ? SECONDS_PER_TURN : lap_seconds(any) / POLLS_PER_LAP;
}

void traffic_find_takeovers(struct traffic *traffic, const struct pmu *pmu)
{
    for (size_t i = 0; i < traffic->taps.count; i++) {
        const struct tap *tap = &traffic->taps.items[i];

        if (!tap_is_ours(tap, &traffic->taps, pmu))
            spoil_all(traffic, TOTAL_TAKEN_OVER, tap->cpu,
                      obstacles_of_unit(pmu, traffic->taps.means->unit, tap->cpu) &
                          ~(unsigned)OBSTACLE_OWN_COUNTERS);
    }
}
