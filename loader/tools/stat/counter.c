#include "tools/stat/counter.h"

#include "compile/pmu.h"
#include "util/report.h"

#include <unistd.h>

/* A shared register's write is refused when another user changed their part after our read, or is
 * half way through starting a counter. */
#define SHARED_ATTEMPTS 16
#define RETRY_MICROSECONDS 200

static int get(const struct pmu *pmu, unsigned cpu, const struct plan_rule *rule, uint64_t *value)
{
    return pmu->registers->read(pmu->registers, cpu, rule->msr, value);
}

static int put(const struct pmu *pmu, unsigned cpu, const struct plan_rule *rule, uint64_t value)
{
    if (!pmu_may_write(pmu, cpu, rule->msr, value))
        return -EACCES;
    return pmu->registers->write(pmu->registers, cpu, rule->msr, value);
}

/* Replaces the bits of `mask`, provided that those of `must_be_clear` are. */
static int update(const struct pmu *pmu, unsigned cpu, const struct plan_rule *rule, uint64_t mask,
                  uint64_t bits, uint64_t must_be_clear)
{
    unsigned attempts = rule->role == ROLE_SELECT ? 1 : SHARED_ATTEMPTS;
    int error = -EBUSY;

    while (error == -EBUSY && attempts--) {
        uint64_t now;

        error = get(pmu, cpu, rule, &now);
        if (error)
            return error;
        if (now & must_be_clear)
            return -EBUSY;
        error = put(pmu, cpu, rule, (now & ~mask) | (bits & mask));
        /* The grant allows our bits, but not those of the kernel or of a wider grant. */
        if (error == -EACCES && rule->role != ROLE_SELECT &&
            pmu_may_write(pmu, cpu, rule->msr, bits & mask))
            return -EBUSY;
        if (error == -EBUSY && attempts)
            usleep(RETRY_MICROSECONDS);
    }
    return error;
}

static bool is_fixed(const struct counter *counter)
{
    return counter->number >= FIRST_FIXED_COUNTER;
}

static uint64_t control_bits(const struct counter *counter, uint64_t if_fixed, uint64_t if_general)
{
    return is_fixed(counter) ? in_fixed_field(counter->number - FIRST_FIXED_COUNTER, if_fixed)
                             : if_general;
}

static uint64_t enabling_bits(const struct counter *counter)
{
    return control_bits(counter, FIXED_FIELD_RINGS, SELECT_ENABLE);
}

/* Starts the counter, which makes it ours in the gate's eyes. */
static int claim(const struct pmu *pmu, struct counter *counter, const struct event *event)
{
    const struct plan_rule *control = counter->control;
    uint64_t wanted = control_bits(counter, 0, event->source.code | SELECT_ENABLE) |
                      (event->user ? control_bits(counter, FIXED_USER, SELECT_USER) : 0) |
                      (event->kernel ? control_bits(counter, FIXED_KERNEL, SELECT_KERNEL) : 0);
    uint64_t kept = control->keep ? ~control->write : 0;
    int error = wanted & kept ? -EACCES : get(pmu, counter->cpu, control, &counter->found_control);

    if (!error)
        error = get(pmu, counter->cpu, counter->count, &counter->found_count);
    if (error)
        return error;
    counter->control_bits = control_bits(counter, FIXED_FIELD, UINT64_MAX) & ~kept;
    /* An interrupt bit that perf left behind must not come to life. */
    uint64_t stale = control_bits(counter, FIXED_INTERRUPT, SELECT_INTERRUPT) & kept;
    return update(pmu, counter->cpu, control, counter->control_bits, wanted,
                  enabling_bits(counter) | stale);
}

static int enable_globally(const struct pmu *pmu, struct counter *counter)
{
    uint64_t bit = 1ULL << counter->number, enabled;

    if (!counter->global)
        return 0;
    int error = get(pmu, counter->cpu, counter->global, &enabled);
    if (error || enabled & bit)
        return error;
    error = update(pmu, counter->cpu, counter->global, bit, bit, 0);
    counter->enabled_globally = !error;
    return error;
}

static int take_number(const struct pmu *pmu, const struct event *event, struct counter *counter)
{
    counter->control = is_fixed(counter)
                           ? pmu_find(pmu, counter->cpu, ROLE_FIXED, 0)
                           : pmu_find(pmu, counter->cpu, ROLE_SELECT, counter->number);
    counter->count = pmu_find(pmu, counter->cpu, ROLE_COUNT, counter->number);
    counter->global = pmu_find(pmu, counter->cpu, ROLE_GLOBAL, 0);
    if (!counter->control || !counter->count)
        return -EACCES;

    int error = claim(pmu, counter, event);
    if (error)
        return error;
    error = get(pmu, counter->cpu, counter->control, &counter->running_control);
    if (!error)
        error = enable_globally(pmu, counter);
    if (error)
        counter_give_back(pmu, counter);
    return error;
}

/* General counters come first: taking one touches no register that others use. */
int counter_take(const struct pmu *pmu, unsigned cpu, const struct event *event, uint64_t taken,
                 struct counter *counter)
{
    uint64_t suitable = (event->source.code ? ALL_GENERAL : 0) |
                        (event->source.fixed ? 1ULL << event->source.fixed : 0);
    int outcome = suitable & taken ? -EBUSY : -EACCES;

    for (unsigned number = 0; number < FIRST_FIXED_COUNTER + FIXED_COUNTERS; number++) {
        if (!((suitable & ~taken) >> number & 1))
            continue;
        *counter = (struct counter){.cpu = cpu, .number = number};
        int error = take_number(pmu, event, counter);
        if (!error)
            return 0;
        if (error != -EACCES)
            outcome = error;
    }
    return outcome;
}

bool counter_is_ours(const struct pmu *pmu, const struct counter *counter)
{
    uint64_t now;

    return get(pmu, counter->cpu, counter->control, &now) == 0 &&
           !((now ^ counter->running_control) & counter->control_bits);
}

int counter_give_back(const struct pmu *pmu, const struct counter *counter)
{
    unsigned cpu = counter->cpu;
    bool ours = counter_is_ours(pmu, counter);
    int global_error = 0;
    uint64_t count;

    if (ours && counter->enabled_globally)
        global_error = update(pmu, cpu, counter->global, 1ULL << counter->number, 0, 0);
    /* One that was taken from us is written only if it is idle, which ends our claim. */
    int error =
        update(pmu, cpu, counter->control, counter->control_bits,
               counter->found_control & counter->control->write, ours ? 0 : enabling_bits(counter));
    if (!ours)
        return 0;
    /* Last, or it would not stay. Whoever has claimed the counter since is safe from this. */
    if (!error && get(pmu, cpu, counter->count, &count) == 0 && count != counter->found_count)
        put(pmu, cpu, counter->count, counter->found_count);
    if (!error)
        error = global_error;
    if (error)
        report_errno(error, "cannot put back the counter that was borrowed on CPU %u", cpu);
    return error;
}
