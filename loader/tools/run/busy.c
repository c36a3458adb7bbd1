#include "tools/run/busy.h"

#include "compile/pmu.h"
#include "cpu/describe.h"
#include "report/obstacles.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"

struct reach {
    uint64_t counters;
    const char *how;
};

static struct reach reach_of_write(enum role role, unsigned counter, uint64_t value)
{
    switch (role) {
    case ROLE_SELECT:
    case ROLE_COUNT:
        return (struct reach){1ULL << counter, ""};
    case ROLE_FIXED:
        return (struct reach){ALL_FIXED, ", and all fixed counters share this register"};
    case ROLE_GLOBAL:
        return (struct reach){~value, ", which this write would stop"};
    case ROLE_FILTER:
        return (struct reach){ALL_GENERAL, ", whose event this filter may change"};
    case ROLE_OVERFLOW:
        return (struct reach){value, ", whose overflow flag this write would clear"};
    default:
        return (struct reach){EVERY_COUNTER, ""};
    }
}

char *why_busy(unsigned cpu, enum role role, unsigned counter, uint64_t value)
{
    static const struct {
        enum obstacle obstacle;
        const char *who, *fix;
    } holders[] = {
        {OBSTACLE_WATCHDOG, "the NMI watchdog", "; " WATCHDOG_FIX},
        {OBSTACLE_PERF, "the kernel's perf", "; " RESERVE_FIX},
        {OBSTACLE_OTHER_USER, "another user", ""},
    };
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    const struct reach reach = reach_of_write(role, counter, value);
    char *text = NULL;

    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        uint64_t held = 0;

        FOR_EACH_COUNTER (each, reach.counters & EVERY_COUNTER) {
            if (obstacle_of_state(ask_counter_state(&nodes.registers, cpu, each)) ==
                holders[i].obstacle)
                held |= 1ULL << each;
        }
        if (!held)
            continue;
        AUTO_FREE char *names = counter_names(held);
        xappend(&text, "; also, ", "%s is using the counter%s %s%s%s", holders[i].who,
                held & (held - 1) ? "s" : "", names, reach.how, holders[i].fix);
    }
    /* Whoever had the counter may have released it by now. */
    return text ?: xstrdup("another user or the kernel's perf is using the counter");
}

char *why_unit_is_busy(const struct machine *machine, unsigned cpu, uint32_t msr, uint64_t value)
{
    AUTO_CLOSE int fd = msr_open(cpu, OPEN_TO_ASK);
    struct trial_result result = {0};

    if (fd < 0 || ask_trial(fd, (struct trial){value, msr, OP_WRITE, 0}, &result) ||
        result.verdict.reason == REASON_ALLOWED)
        return xstrdup("another user or the kernel was using that part of the uncore");
    return describe_verdict(machine, msr, &result.verdict);
}
