#include "tools/selftest/bench.h"

#include "gate/owners.h"
#include "tools/stat/workload.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/memory.h"

void step_leave_out(struct step *step, const char *monitor)
{
    step_end(step, STEP_SKIPPED,
             "left out, because the monitor %s could count it towards a "
             "lockout or a signal",
             monitor);
}

struct event instructions_event(const struct bench *bench)
{
    struct event_list list;

    events_parse("instructions", bench->pmu.amd, &list);
    list.events[0].source.fixed = 0;
    return list.events[0];
}

static void end_with_total(struct step *step, const struct total *total)
{
    enum step_verdict verdict = STEP_BLOCKED;

    if (total->state == TOTAL_UNSUPPORTED || total->state == TOTAL_NOT_GRANTED)
        verdict = STEP_SKIPPED;
    else if (total->state == TOTAL_UNREADABLE)
        verdict = STEP_FAILED;
    step->obstacles = total->obstacles;
    step_end(step, verdict, "%s", total_state_phrase(total->state));
}

bool bench_open(struct bench *bench, struct step *step, const struct event *event,
                struct session *session)
{
    const struct event_list events = {.events = {*event}, .count = 1};
    struct session_request request = {.events = &events, .every_cpu = true, .silent = true};
    const char *monitor = NULL;

    cpuset_add(&request.cpus, step->cpu);
    /* The counters to avoid are chosen beforehand, so that we never borrow one that we could not
     * give back without setting off a monitor. */
    request.avoided = hazardous_counters(&bench->pmu, step->cpu, &monitor);
    bench->careful.monitor = NULL;
    if (session_open(session, &bench->pmu, &request) == 0) {
        session_start(session, boot_seconds());
        return true;
    }
    if (bench->careful.monitor)
        step_leave_out(step, bench->careful.monitor);
    else if (session->totals[0].state == TOTAL_BUSY && request.avoided & suitable_counters(event))
        step_leave_out(step, monitor);
    else
        end_with_total(step, &session->totals[0]);
    return false;
}

static bool reads_as(const struct pmu *pmu, unsigned cpu, const struct plan_rule *rule,
                     uint64_t expected, uint64_t mask)
{
    uint64_t value;

    return pmu->registers->read(pmu->registers, cpu, rule->msr, &value) == 0 &&
           !((value ^ expected) & mask & rule->write);
}

static bool is_put_back(const struct pmu *pmu, const struct counter *counter)
{
    unsigned cpu = counter->cpu;
    /* Only the low 32 bits of the count are compared, because without a full-width alias only those
     * can be written back to an Intel counter. */
    bool same =
        reads_as(pmu, cpu, counter->control, counter->found_control, counter->control_bits) &&
        reads_as(pmu, cpu, counter->count, counter->found_count, UINT32_MAX) &&
        (!counter->enabled_globally ||
         reads_as(pmu, cpu, counter->global, 0, 1ULL << counter->number));
    int state = ask_counter_state(pmu->registers, cpu, counter->number);

    /* If somebody else has the counter by now, they may have changed it, which is no failure. */
    return (same && state == 0) || (state > 0 && !(state & COUNTER_YOURS));
}

bool bench_close(struct bench *bench, struct step *step, struct session *session)
{
    const struct counter counter = session->probes[0].counter;
    const struct total *total = &session->totals[0];

    session_close(session, boot_seconds());
    if (total->state != TOTAL_COUNTED) {
        end_with_total(step, total);
        return false;
    }
    if (!counter.control)
        return true;
    bench->borrowed++;
    if (!is_put_back(&bench->pmu, &counter)) {
        AUTO_FREE char *name = counter_name(counter.number);

        xappend(&bench->not_put_back, ", ", "%s on CPU %u", name, counter.cpu);
    }
    return true;
}

void test_put_back(struct bench *bench)
{
    struct step *step = step_begin(bench->steps, "put-back", NO_CPU);

    if (bench->not_put_back)
        step_end(step, STEP_FAILED, "not as it was found: %s", bench->not_put_back);
    else if (bench->borrowed)
        step_end(step, STEP_PASSED, "each counter that was borrowed is free, and as it was found");
    else
        step_end(step, STEP_SKIPPED, "no counter was kept to the end of a step");
}
