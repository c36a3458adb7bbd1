#include "tools/stat/probe.h"

#include <errno.h>
#include <math.h>

/* Generous upper limits, for one register: 32 events in each cycle at 8 GHz, and a whole node. */
#define MAX_EVENTS_PER_SECOND 0x1p38
#define MAX_WATTS 4096.0
#define ENERGY_WIDTH 32

static int open_programmed(const struct pmu *pmu, struct probe *probe, uint64_t taken,
                           unsigned *width)
{
    struct counter *counter = &probe->counter;

    /* A rule may name a counter that CPUID does not, and without a width it cannot be polled. */
    if (!pmu->general_width)
        return -EACCES;
    int error = counter_take(pmu, probe->cpu, &probe->total->event, taken, counter);
    if (error)
        return error;
    probe->msr = counter->count->msr;
    *width = counter->number < FIRST_FIXED_COUNTER ? pmu->general_width : pmu->fixed_width;
    return 0;
}

static int open_free_running(const struct pmu *pmu, struct probe *probe, unsigned *width)
{
    const struct event_source *source = &probe->total->event.source;

    probe->msr = source->msr;
    *width = source->kind == EVENT_ENERGY ? ENERGY_WIDTH : 64;
    if (!pmu_may_read(pmu, probe->cpu, probe->msr))
        return -EACCES;
    int error = pmu->registers->read(pmu->registers, probe->cpu, probe->msr, &probe->last);
    if (error || source->kind != EVENT_ENERGY)
        return error;
    return pmu_energy_step(pmu, probe->cpu, probe->msr, &probe->joules);
}

int probe_open(struct probe *probe, const struct pmu *pmu, uint64_t taken)
{
    unsigned width = 0;
    int error = probe->total->event.source.kind == EVENT_PROGRAMMED
                    ? open_programmed(pmu, probe, taken, &width)
                    : open_free_running(pmu, probe, &width);

    if (error)
        return error;
    probe->width_mask = width < 64 ? (1ULL << width) - 1 : UINT64_MAX;
    probe->lap_seconds = ldexp(
        probe->joules > 0 ? probe->joules / MAX_WATTS : 1 / MAX_EVENTS_PER_SECOND, (int)width);
    return 0;
}

void probe_read(struct probe *probe, const struct pmu *pmu, double now)
{
    if (probe->total->state == TOTAL_COUNTED &&
        pmu->registers->read(pmu->registers, probe->cpu, probe->msr, &probe->last))
        total_spoil(probe->total, TOTAL_UNREADABLE, probe->cpu);
    probe->last_time = now;
}

void probe_poll(struct probe *probe, const struct pmu *pmu, double now)
{
    const uint64_t before = probe->last;

    if (now - probe->last_time >= probe->lap_seconds)
        total_spoil(probe->total, TOTAL_WRAPS_MISSED, probe->cpu);
    probe_read(probe, pmu, now);
    uint64_t advance = (probe->last - before) & probe->width_mask;
    probe->total->count += advance;
    probe->total->joules += (double)advance * probe->joules;
}
