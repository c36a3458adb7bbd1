#include "tools/stat/session.h"

#include "report/obstacles.h"
#include "util/ask.h"
#include "util/cleanup.h"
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

static int add_probe(struct session *session, struct total *total, unsigned cpu, uint64_t avoided)
{
    const struct pmu *pmu = session->pmu;
    struct probe probe = {.total = total, .cpu = cpu};
    const struct counter *counter = &probe.counter;
    uint64_t taken = counters_taken(session, cpu);

    if (!taken && total->event.source.kind == EVENT_PROGRAMMED)
        session->takeovers[cpu] = ask_takeovers(pmu->registers, cpu);
    int error = probe_open(&probe, pmu, taken | avoided);
    if (error == -EBUSY)
        total->obstacles = counter_obstacles(pmu, cpu, &total->event, taken | avoided);
    if (error == WRITES_REFUSED)
        total->obstacles = obstacle_to_writing();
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
    /* On a CPU without counters, profiles grant none. Report that cause, and not a missing
     * grant. */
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
            error = add_probe(session, total, cpu, request->avoided);
        cpuset_add(&siblings, cpu);
        if (!error)
            total->cpus = cpuset_union(&total->cpus, &siblings);
        else if (error != -EACCES)
            total_spoil(total, total_state_after(error), cpu);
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

/* Where the means cannot tell reads from writes, their sum takes the place of both. */
static void replace_directions(struct session *session)
{
    bool has_direction = false, has_sum = false;

    for (size_t i = 0; i < session->total_count; i++) {
        struct total *total = &session->totals[i];

        if (total->event.source.kind != EVENT_TRAFFIC)
            continue;
        if (total->event.source.direction == BOTH_WAYS) {
            has_sum = true;
            continue;
        }
        has_direction = total->event.optional = true;
        total->state = TOTAL_UNSUPPORTED;
    }
    if (has_direction)
        notice("these counters cannot tell reads from writes, so " TRAFFIC_EVENT
               " gives their sum");
    if (!has_sum && session->total_count < MAX_EVENTS)
        session->totals[session->total_count++].event = (struct event){
            .name = TRAFFIC_EVENT, .source = {.kind = EVENT_TRAFFIC, .direction = BOTH_WAYS}};
}

static void gather_traffic_totals(struct session *session)
{
    struct traffic *traffic = &session->traffic;

    traffic->total_count = 0;
    for (size_t i = 0; i < session->total_count; i++) {
        struct total *total = &session->totals[i];

        if (total->event.source.kind == EVENT_TRAFFIC && total->state == TOTAL_COUNTED)
            traffic->totals[traffic->total_count++] = total;
    }
}

/* Returns a total that cannot be counted, or NULL. */
static const struct total *open_traffic(struct session *session, const struct cpuset *cpus)
{
    struct traffic *traffic = &session->traffic;
    enum total_state lack = TOTAL_UNSUPPORTED;

    gather_traffic_totals(session);
    if (!traffic->total_count)
        return NULL;

    struct total *first = traffic->totals[0];

    traffic->taps.means = traffic_choose(session->pmu, cpus, &lack);
    if (!traffic->taps.means) {
        total_spoil(first, lack, cpuset_next(cpus, 0));
        return first;
    }
    if (!means_tells_directions(traffic->taps.means))
        replace_directions(session);
    gather_traffic_totals(session);
    if (!traffic->total_count)
        return first;
    traffic_open(traffic, session->pmu, cpus);
    return traffic->taps.count ? NULL : traffic->totals[0];
}

int session_open(struct session *session, const struct pmu *pmu,
                 const struct session_request *request)
{
    int (*give_up)(const struct total *total) = request->silent ? total_error : total_report;
    int error = 0;

    *session = (struct session){.pmu = pmu, .total_count = request->events->count, .tsc_ghz = NAN};
    /* Events that only a general counter can count go first. The others can fall back on a fixed
     * counter. */
    for (int has_fixed = 0; has_fixed <= 1; has_fixed++) {
        for (size_t i = 0; i < session->total_count && !error; i++) {
            struct total *total = &session->totals[i];

            total->event = request->events->events[i];
            if ((total->event.source.fixed != 0) != has_fixed ||
                total->event.source.kind == EVENT_TRAFFIC)
                continue;
            open_total(session, total, request);
            if (total->state != TOTAL_COUNTED && !total->event.optional)
                error = give_up(total);
        }
    }

    const struct total *uncounted = error ? NULL : open_traffic(session, &request->cpus);

    if (uncounted)
        error = give_up(uncounted);
    if (!error && !session->probe_count && !session->traffic.taps.count)
        error = give_up(&session->totals[0]);
    if (error)
        close_probes(session, 0);
    return error;
}

void session_start(struct session *session, double now)
{
    session->started = now;
    for (size_t i = 0; i < session->probe_count; i++)
        probe_read(&session->probes[i], session->pmu, now);
    traffic_start(&session->traffic, session->pmu, now);
}

void session_poll(struct session *session, double now)
{
    for (size_t i = 0; i < session->probe_count; i++)
        probe_poll(&session->probes[i], session->pmu, now);
    traffic_poll(&session->traffic, session->pmu, now);
    session->seconds = now - session->started;
}

double session_interval(const struct session *session)
{
    double interval = fmin(LONGEST_INTERVAL, traffic_interval(&session->traffic));

    for (size_t i = 0; i < session->probe_count; i++)
        interval = fmin(interval, session->probes[i].lap_seconds / POLLS_PER_LAP);
    return interval;
}

/* Finds the counters that did not count for us all the time, by asking the gate which ones we have
 * lost. That misses one case: perf takes a counter for a moment, and then another tool of the same
 * user starts the same event on it. The only sign is that the CPU has more takeovers than lost
 * counters. We cannot tell which counter it was, so then we trust none on that CPU. */
void session_find_takeovers(struct session *session)
{
    const struct pmu *pmu = session->pmu;
    AUTO_FREE bool *is_lost = xcalloc(session->probe_count, sizeof(*is_lost));
    uint8_t lost_on[MAX_CPUS] = {0};

    traffic_find_takeovers(&session->traffic, pmu);
    for (size_t i = 0; i < session->probe_count; i++) {
        const struct probe *probe = &session->probes[i];

        is_lost[i] = probe->counter.control && counter_is_lost(pmu, &probe->counter);
        lost_on[probe->cpu] += is_lost[i];
    }
    for (size_t i = 0; i < session->probe_count; i++) {
        const struct probe *probe = &session->probes[i];

        if (!probe->counter.control)
            continue;
        unsigned by_perf = takeovers_between(session->takeovers[probe->cpu],
                                             ask_takeovers(pmu->registers, probe->cpu));
        if (is_lost[i] || by_perf > lost_on[probe->cpu] ||
            !counter_is_running(pmu, &probe->counter)) {
            total_spoil(probe->total, TOTAL_TAKEN_OVER, probe->cpu);
            probe->total->obstacles |= by_perf ? OBSTACLE_TAKEOVER : 0;
        }
    }
}

int session_close(struct session *session, double now)
{
    int spoiled = 0;

    session_poll(session, now);
    session_find_takeovers(session);
    for (size_t i = 0; i < session->probe_count; i++)
        spoiled = total_error(session->probes[i].total) ?: spoiled;
    for (size_t i = 0; i < session->traffic.total_count; i++)
        spoiled = total_error(session->traffic.totals[i]) ?: spoiled;

    int error = close_probes(session, 0);

    error = taps_close(&session->traffic.taps, session->pmu) ?: error;
    return error ? error : spoiled;
}

unsigned session_obstacles(const struct session *session)
{
    unsigned obstacles = 0;

    for (size_t i = 0; i < session->total_count; i++)
        obstacles |= session->totals[i].obstacles;
    return obstacles;
}
