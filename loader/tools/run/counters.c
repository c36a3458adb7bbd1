#include "tools/run/counters.h"

#include "report/obstacles.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/report.h"

static const char *cpu_noun(const struct cpuset *cpus)
{
    return cpuset_count(cpus) > 1 ? "CPUs" : "CPU";
}

void counter_watch_start(struct counter_watch *watch)
{
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
        watch->takeovers[cpu] = -ENODATA;
    counter_watch_check(watch);
}

/* Asks about every CPU, not only those that the tool has opened: it may read with rdpmc a counter
 * that another program started, or reach the device without the library. */
void counter_watch_check(struct counter_watch *watch)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct cpuset online, news = {0};

    if (!nodes.gate_answers || cpuset_read("online", &online))
        return;
    FOR_EACH_CPU (cpu, &online) {
        int now = ask_takeovers(&nodes.registers, cpu);

        msr_nodes_close_one(&nodes, cpu);
        /* The gate does not confine this user. */
        if (now == -ENOTTY)
            break;
        if (takeovers_between(watch->takeovers[cpu], now) && !cpuset_has(&watch->spoiled, cpu))
            cpuset_add(&news, cpu);
        if (now >= 0)
            watch->takeovers[cpu] = now;
    }
    if (!cpuset_count(&news))
        return;
    AUTO_FREE char *list = cpuset_format(&news);
    notice("perf took or rewrote a counter of yours on %s %s while the command ran, so do not "
           "trust what it counted there; " RESERVE_FIX,
           cpu_noun(&news), list);
    watch->spoiled = cpuset_union(&watch->spoiled, &news);
}

/* A freeze alone is in nobody's way: the next user may thaw the boxes. */
static uint64_t own_counters(struct msr_nodes *nodes, unsigned cpu)
{
    const uint64_t counters = (EVERY_COUNTER | ALL_UNITS) & ~UNIT_BIT(UNIT_FREEZE);
    uint64_t own = ask_counters_in(&nodes->registers, cpu, counters, COUNTER_YOURS);

    msr_nodes_close_one(nodes, cpu);
    return own;
}

void counter_watch_open(struct counter_watch *watch, unsigned cpu)
{
    if (cpuset_has(&watch->opened, cpu))
        return;
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();

    cpuset_add(&watch->opened, cpu);
    watch->owned_before[cpu] = own_counters(&nodes, cpu);
    /* The grant for this CPU may be newer than the command. */
    if (watch->takeovers[cpu] < 0)
        watch->takeovers[cpu] = ask_takeovers(&nodes.registers, cpu);
    if (!watch->owned_before[cpu] || watch->found_own_counters)
        return;
    AUTO_FREE char *names = counter_names(watch->owned_before[cpu]);
    notice("you already have counters running, such as %s on CPU %u; if they are in the command's "
           "way and no other tool of yours needs them, `msrgate release` stops them",
           names, cpu);
    watch->found_own_counters = true;
}

void counter_watch_end(struct counter_watch *watch)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct cpuset cpus = {0};
    uint64_t counters = 0, disturbed = 0;

    counter_watch_check(watch);
    FOR_EACH_CPU (cpu, &watch->opened) {
        uint64_t left = own_counters(&nodes, cpu) & ~watch->owned_before[cpu];

        counters |= left;
        disturbed |= ask_counters_in(&nodes.registers, cpu, left & ALL_UNITS, COUNTER_DISTURBED);
        if (left)
            cpuset_add(&cpus, cpu);
    }
    if (!counters)
        return;

    AUTO_FREE char *spoiled = counter_names(disturbed);

    if (spoiled)
        notice(
            "perf opened events on %s while the command ran, so do not trust what it counted there",
            spoiled);

    AUTO_FREE char *names = counter_names(counters), *list = cpuset_format(&cpus);
    notice("the command left counters running (%s on %s %s), which keeps other tools and users "
           "from them; `msrgate release --on %s` stops them",
           names, cpu_noun(&cpus), list, list);
}
