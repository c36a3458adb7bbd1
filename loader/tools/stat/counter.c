#include "tools/stat/counter.h"

#include "compile/pmu.h"
#include "report/obstacles.h"
#include "util/ask.h"
#include "util/report.h"

#include <unistd.h>

/* The fixed control and the global control are shared by several counters. The gate refuses our
 * write to one if another user has changed their part since we read it, or is half way through
 * starting a counter. So such a write is tried again. */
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
    int error = pmu->registers->write(pmu->registers, cpu, rule->msr, value);

    return error == -EPERM ? WRITES_REFUSED : error;
}

/* Replaces the bits of `mask`, unless the register has a bit of `must_be_clear` set. */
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
        /* If the policy allows our own bits, the refusal was for other bits, which the kernel or a
         * user with a wider grant has set. So we report the register as busy, not forbidden. */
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

static uint64_t kept_bits(const struct plan_rule *control)
{
    return control->keep ? ~control->write : 0;
}

/* Who else, according to the gate, stands in the way of programming this counter. The gate refuses
 * every write to the fixed control while perf uses any fixed counter. */
static unsigned foreign_obstacles(const struct pmu *pmu, unsigned cpu, unsigned number)
{
    unsigned obstacles = obstacle_of_state(ask_counter_state(pmu->registers, cpu, number));

    FOR_EACH_COUNTER (other, number >= FIRST_FIXED_COUNTER ? ALL_FIXED : 0)
        obstacles |= obstacle_of_state(ask_counter_state(pmu->registers, cpu, other)) &
                     (OBSTACLE_PERF | OBSTACLE_WATCHDOG);
    return obstacles & ~(unsigned)OBSTACLE_OWN_COUNTERS;
}

/* Writes back what we found, as far as the grant allows. That ends our claim. */
static int restore_control(const struct pmu *pmu, const struct counter *counter,
                           uint64_t must_be_clear)
{
    return update(pmu, counter->cpu, counter->control, counter->control_bits,
                  counter->found_control & counter->control->write, must_be_clear);
}

/* Starts the counter, which makes the gate record us as its owner. */
static int claim(const struct pmu *pmu, struct counter *counter, const struct event *event)
{
    const struct plan_rule *control = counter->control;
    uint64_t wanted = control_bits(counter, 0, event->source.code | SELECT_ENABLE) |
                      (event->user ? control_bits(counter, FIXED_USER, SELECT_USER) : 0) |
                      (event->kernel ? control_bits(counter, FIXED_KERNEL, SELECT_KERNEL) : 0);
    uint64_t kept = kept_bits(control);
    int error = wanted & kept ? -EACCES : get(pmu, counter->cpu, control, &counter->found_control);

    if (!error)
        error = get(pmu, counter->cpu, counter->count, &counter->found_count);
    if (error)
        return error;
    counter->control_bits = control_bits(counter, FIXED_FIELD, UINT64_MAX) & ~kept;
    /* perf leaves its interrupt bit behind. If the rule makes us keep that bit, starting the
     * counter would raise interrupts. */
    uint64_t stale = control_bits(counter, FIXED_INTERRUPT, SELECT_INTERRUPT) & kept;
    error = update(pmu, counter->cpu, control, counter->control_bits, wanted,
                   enabling_bits(counter) | stale);
    /* The gate records our claim before the driver or the CPU refuses the write, so the claim has
     * to be ended. */
    if (error == WRITES_REFUSED || error == -EIO)
        restore_control(pmu, counter, enabling_bits(counter));
    return error;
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

static const struct plan_rule *find_control(const struct pmu *pmu, const struct counter *counter)
{
    return is_fixed(counter) ? pmu_find(pmu, counter->cpu, ROLE_FIXED, 0)
                             : pmu_find(pmu, counter->cpu, ROLE_SELECT, counter->number);
}

static int take_number(const struct pmu *pmu, const struct event *event, struct counter *counter)
{
    counter->control = find_control(pmu, counter);
    counter->count = pmu_find(pmu, counter->cpu, ROLE_COUNT, counter->number);
    counter->global = pmu_find(pmu, counter->cpu, ROLE_GLOBAL, 0);
    if (!counter->control || !counter->count)
        return -EACCES;
    /* We ask the gate first, because a counter that perf uses can look idle, and a refused write
     * would be logged. */
    if (foreign_obstacles(pmu, counter->cpu, counter->number))
        return -EBUSY;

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

uint64_t suitable_counters(const struct event *event)
{
    return (event->source.code ? ALL_GENERAL : 0) |
           (event->source.fixed ? 1ULL << event->source.fixed : 0);
}

/* General counters come first: taking one touches no register that others use. */
int counter_take(const struct pmu *pmu, unsigned cpu, const struct event *event, uint64_t taken,
                 struct counter *counter)
{
    int outcome = suitable_counters(event) & taken ? -EBUSY : -EACCES;

    FOR_EACH_COUNTER (number, suitable_counters(event) & ~taken) {
        *counter = (struct counter){.cpu = cpu, .number = number};
        int error = take_number(pmu, event, counter);
        if (!error || error == WRITES_REFUSED)
            return error;
        if (error != -EACCES)
            outcome = error;
    }
    return outcome;
}

unsigned counter_obstacles(const struct pmu *pmu, unsigned cpu, const struct event *event,
                           uint64_t taken)
{
    uint64_t wanted = suitable_counters(event) & ~taken;
    unsigned obstacles =
        ask_counters_in(pmu->registers, cpu, wanted, COUNTER_YOURS) ? OBSTACLE_OWN_COUNTERS : 0;

    FOR_EACH_COUNTER (number, wanted)
        obstacles |= foreign_obstacles(pmu, cpu, number);
    return obstacles;
}

static bool holds_our_event(const struct pmu *pmu, const struct counter *counter)
{
    uint64_t now;

    return get(pmu, counter->cpu, counter->control, &now) == 0 &&
           !((now ^ counter->running_control) & counter->control_bits);
}

bool counter_is_running(const struct pmu *pmu, const struct counter *counter)
{
    /* If the CPU ignored our write to the control register, its global control means nothing
     * either, and is not checked. */
    bool gated = counter->global && counter->running_control & counter->control_bits;
    uint64_t enabled;

    return holds_our_event(pmu, counter) &&
           (!gated || (get(pmu, counter->cpu, counter->global, &enabled) == 0 &&
                       enabled >> counter->number & 1));
}

bool counter_is_lost(const struct pmu *pmu, const struct counter *counter)
{
    int state = ask_counter_state(pmu->registers, counter->cpu, counter->number);

    return state >= 0 && state != COUNTER_YOURS;
}

int counter_stop(const struct pmu *pmu, unsigned cpu, unsigned number)
{
    const struct counter counter = {.cpu = cpu, .number = number};
    const struct plan_rule *control = find_control(pmu, &counter);

    if (!control)
        return -EACCES;
    /* The event is cleared too, because likwid takes a counter to be in use if its event select is
     * not zero. */
    uint64_t cleared = control_bits(&counter, FIXED_FIELD, UINT64_MAX) & ~kept_bits(control);
    return update(pmu, cpu, control, cleared, control->must_set, 0);
}

int counter_give_back(const struct pmu *pmu, const struct counter *counter)
{
    unsigned cpu = counter->cpu;
    int state = ask_counter_state(pmu->registers, cpu, counter->number);
    int global_error = 0;
    uint64_t count;

    if (foreign_obstacles(pmu, cpu, counter->number))
        return 0;
    if (!holds_our_event(pmu, counter)) {
        /* If root has reprogrammed the counter, our claim still stands. End the claim, but leave
         * the counter running. */
        if (state < 0 || state & COUNTER_YOURS)
            restore_control(pmu, counter, enabling_bits(counter));
        return 0;
    }
    if (counter->enabled_globally)
        global_error = update(pmu, cpu, counter->global, 1ULL << counter->number, 0, 0);
    int error = restore_control(pmu, counter, 0);
    /* The count goes back once the counter has stopped. If somebody has claimed it in between,
     * the gate refuses this write. */
    if (!error && get(pmu, cpu, counter->count, &count) == 0 && count != counter->found_count)
        put(pmu, cpu, counter->count, counter->found_count);
    if (!error)
        error = global_error;
    if (error)
        report_errno(error, "cannot put back the counter that was borrowed on CPU %u", cpu);
    return error;
}
