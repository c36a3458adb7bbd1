#include "tools/stat/session.h"

#include "util/memory.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define POLLS_PER_LAP 4
#define LONGEST_INTERVAL 60.0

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

static int add_probe(struct session *session, struct total *total, unsigned cpu)
{
    struct probe probe = {.total = total, .cpu = cpu};
    const struct counter *counter = &probe.counter;
    int error = probe_open(&probe, session->pmu, counters_taken(session, cpu));

    if (error)
        return error;
    session->inert |= counter->control && !(counter->running_control & counter->control_bits);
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
    /* A profile grants only the counters that there are. */
    enum total_state ungranted = source->kind == EVENT_PROGRAMMED && pmu->no_counters
                                     ? TOTAL_NO_COUNTERS
                                     : TOTAL_NOT_GRANTED;

    if (source->kind == EVENT_ABSENT || source->cpuid & pmu->missing_events)
        total_spoil(total, TOTAL_UNSUPPORTED, first_cpu);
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
            total_spoil(total, error == -EBUSY ? TOTAL_BUSY : TOTAL_UNREADABLE, cpu);
        else if (request->every_cpu)
            total_spoil(total, ungranted, cpu);
    }
    if (session->probe_count == earlier_probes)
        total_spoil(total, ungranted, first_cpu);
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
                error = total_report(total);
        }
    }
    if (!error && !session->probe_count)
        error = total_report(&session->totals[0]);
    if (error)
        close_probes(session, 0);
    return error;
}

void session_start(struct session *session, double now)
{
    session->started = now;
    for (size_t i = 0; i < session->probe_count; i++)
        probe_read(&session->probes[i], session->pmu, now);
}

void session_poll(struct session *session, double now)
{
    for (size_t i = 0; i < session->probe_count; i++)
        probe_poll(&session->probes[i], session->pmu, now);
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
            total_spoil(probe->total, TOTAL_TAKEN_OVER, probe->cpu);
        spoiled = total_error(probe->total) ?: spoiled;
    }
    int error = close_probes(session, 0);
    return error ? error : spoiled;
}
