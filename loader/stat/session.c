#include "stat/session.h"

#include "plan/pmu.h"
#include "util/memory.h"
#include "util/report.h"

#include <math.h>
#include <stdlib.h>

/* Generous upper limits, for one register: 32 events in each cycle at 8 GHz, and a whole node. */
#define MAX_EVENTS_PER_SECOND 0x1p38
#define MAX_WATTS 4096.0
#define ENERGY_WIDTH 32
#define POLLS_PER_LAP 4
#define LONGEST_INTERVAL 60.0

static const struct {
    const char *word, *phrase;
    int error;
} states[] = {
    [TOTAL_COUNTED] = {"counted", "counted", 0},
    [TOTAL_UNSUPPORTED] = {"unsupported", "this CPU has no such event", -EOPNOTSUPP},
    [TOTAL_NOT_GRANTED] = {"not-granted", "the policy does not grant it", -EACCES},
    [TOTAL_BUSY] = {"busy", "every counter that could count it is in use", -EBUSY},
    [TOTAL_UNREADABLE] = {"unreadable", "an access to its register failed", -EIO},
    [TOTAL_TAKEN_OVER] = {"taken-over", "someone else reprogrammed its counter", -EBUSY},
    [TOTAL_WRAPS_MISSED] = {"wraps-missed", "msrgate was held up, and may have missed a wrap",
                            -ETIME},
};

const char *total_state_word(enum total_state state)
{
    return states[state].word;
}

const char *total_state_phrase(enum total_state state)
{
    return states[state].phrase;
}

static void spoil(struct total *total, enum total_state state, unsigned cpu)
{
    if (total->state == TOTAL_COUNTED) {
        total->state = state;
        total->faulty_cpu = cpu;
    }
}

static int report_total(const struct total *total)
{
    return failure(states[total->state].error, "cannot count %s on CPU %u: %s", total->event.name,
                   total->faulty_cpu, states[total->state].phrase);
}

static uint64_t counters_taken(const struct session *session, unsigned cpu)
{
    uint64_t taken = 0;

    for (size_t i = 0; i < session->probe_count; i++) {
        const struct counter *counter = &session->probes[i].counter;

        if (counter->control && counter->cpu == cpu)
            taken |= 1ULL << counter->number;
    }
    return taken;
}

static int open_programmed(struct session *session, struct probe *probe, unsigned *width)
{
    const struct pmu *pmu = session->pmu;
    struct counter *counter = &probe->counter;
    int error = counter_take(pmu, probe->cpu, &probe->total->event,
                             counters_taken(session, probe->cpu), counter);

    if (error)
        return error;
    probe->msr = counter->count->msr;
    *width = counter->number < FIRST_FIXED_COUNTER ? pmu->general_width : pmu->fixed_width;
    session->inert |= !(counter->running_control & counter->control_bits);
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

static int add_probe(struct session *session, struct total *total, unsigned cpu)
{
    struct probe probe = {.total = total, .cpu = cpu};
    unsigned width = 0;
    int error = total->event.source.kind == EVENT_PROGRAMMED
                    ? open_programmed(session, &probe, &width)
                    : open_free_running(session->pmu, &probe, &width);

    if (error)
        return error;
    probe.width_mask = width < 64 ? (1ULL << width) - 1 : UINT64_MAX;
    probe.lap_seconds =
        ldexp(probe.joules > 0 ? probe.joules / MAX_WATTS : 1 / MAX_EVENTS_PER_SECOND, (int)width);
    *APPEND(session->probes, session->probe_count) = probe;
    return 0;
}

static int close_probes(struct session *session, size_t remaining)
{
    int error = 0;

    while (session->probe_count > remaining) {
        const struct counter *counter = &session->probes[--session->probe_count].counter;

        if (counter->control && counter_give_back(session->pmu, counter))
            error = -EIO;
    }
    if (!remaining) {
        free(session->probes);
        session->probes = NULL;
    }
    return error;
}

static void open_total(struct session *session, struct total *total,
                       const struct session_request *request)
{
    const struct event_source *source = &total->event.source;
    const struct pmu *pmu = session->pmu;
    unsigned first_cpu = cpuset_next(&request->cpus, 0);
    size_t earlier_probes = session->probe_count;

    if (source->kind == EVENT_ABSENT || source->cpuid & pmu->missing_events)
        spoil(total, TOTAL_UNSUPPORTED, first_cpu);
    FOR_EACH_CPU (cpu, &request->cpus) {
        struct cpuset siblings = {0};

        if (total->state != TOTAL_COUNTED || cpuset_has(&total->cpus, cpu))
            continue;
        int error =
            source->scope == SCOPE_THREAD ? 0 : pmu->siblings(cpu, source->scope, &siblings);
        if (!error)
            error = add_probe(session, total, cpu);
        cpuset_add(&siblings, cpu);
        if (!error)
            total->cpus = cpuset_union(&total->cpus, &siblings);
        else if (error != -EACCES)
            spoil(total, error == -EBUSY ? TOTAL_BUSY : TOTAL_UNREADABLE, cpu);
        else if (request->every_cpu)
            spoil(total, TOTAL_NOT_GRANTED, cpu);
    }
    if (session->probe_count == earlier_probes)
        spoil(total, TOTAL_NOT_GRANTED, first_cpu);
    if (total->state != TOTAL_COUNTED) {
        close_probes(session, earlier_probes);
        total->cpus = (struct cpuset){0};
    }
}

int session_open(struct session *session, const struct pmu *pmu,
                 const struct session_request *request)
{
    int error = 0;

    *session = (struct session){.pmu = pmu, .total_count = request->events->count};
    /* The events that a fixed counter can take wait until the others have their general ones. */
    for (int has_fixed = 0; has_fixed <= 1; has_fixed++) {
        for (size_t i = 0; i < session->total_count && !error; i++) {
            struct total *total = &session->totals[i];

            total->event = request->events->events[i];
            if ((total->event.source.fixed != 0) != has_fixed)
                continue;
            open_total(session, total, request);
            if (total->state != TOTAL_COUNTED && !total->event.optional)
                error = report_total(total);
        }
    }
    if (!error && !session->probe_count)
        error = report_total(&session->totals[0]);
    if (error)
        close_probes(session, 0);
    return error;
}

/* Returns by how much the register has advanced. */
static uint64_t sample(const struct session *session, struct probe *probe, double now)
{
    struct registers *registers = session->pmu->registers;
    uint64_t before = probe->last;

    if (probe->total->state == TOTAL_COUNTED &&
        registers->read(registers, probe->cpu, probe->msr, &probe->last))
        spoil(probe->total, TOTAL_UNREADABLE, probe->cpu);
    probe->last_time = now;
    return (probe->last - before) & probe->width_mask;
}

void session_start(struct session *session, double now)
{
    session->started = now;
    for (size_t i = 0; i < session->probe_count; i++)
        sample(session, &session->probes[i], now);
}

void session_poll(struct session *session, double now)
{
    for (size_t i = 0; i < session->probe_count; i++) {
        struct probe *probe = &session->probes[i];

        if (now - probe->last_time >= probe->lap_seconds)
            spoil(probe->total, TOTAL_WRAPS_MISSED, probe->cpu);
        uint64_t advance = sample(session, probe, now);
        probe->total->count += advance;
        probe->total->joules += (double)advance * probe->joules;
    }
    session->seconds = now - session->started;
}

double session_interval(const struct session *session)
{
    double interval = LONGEST_INTERVAL;

    for (size_t i = 0; i < session->probe_count; i++)
        interval = fmin(interval, session->probes[i].lap_seconds / POLLS_PER_LAP);
    return interval;
}

int session_close(struct session *session, double now)
{
    int spoiled = 0;

    session_poll(session, now);
    for (size_t i = 0; i < session->probe_count; i++) {
        const struct probe *probe = &session->probes[i];

        if (probe->counter.control && !counter_is_ours(session->pmu, &probe->counter))
            spoil(probe->total, TOTAL_TAKEN_OVER, probe->cpu);
        if (probe->total->state != TOTAL_COUNTED)
            spoiled = states[probe->total->state].error;
    }
    int error = close_probes(session, 0);
    return error ? error : spoiled;
}
