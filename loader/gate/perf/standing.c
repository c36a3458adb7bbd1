#include "gate/perf/standing.h"

#include "compile/pmu_needs.h"
#include "gate/perf/watchdog.h"
#include "util/memory.h"

#define HARM                                                                                   \
    "takes one counter on each CPU, so writes that would disturb it get EBUSY and most tools " \
    "fail"

const char *watchdog_state(void)
{
    if (watchdog_is_on())
        return "on";
    return watchdog_is_paused() ? "paused" : "off";
}

struct watchdog_trouble watchdog_trouble(const struct plan *plan)
{
    const struct cpuset reserved = plan_reserved_cpus(plan);
    bool should_pause = plan->pause_watchdog && plan_needs_counters(plan);
    bool is_on = watchdog_is_on();

    if (is_on && !plan->pause_watchdog)
        return (struct watchdog_trouble){
            "the NMI watchdog " HARM,
            "set `watchdog: pause` in the policy, or run `msrgate load --group GROUP` without "
            "--keep-watchdog, or turn it off with `sysctl kernel.nmi_watchdog=0`"};
    if (is_on && should_pause)
        return (struct watchdog_trouble){
            "the NMI watchdog should be paused but is on: it " HARM,
            "as root, run `msrgate hotplug`, and look for kernel.nmi_watchdog in /etc/sysctl.d"};
    if (is_on || should_pause || !watchdog_is_paused())
        return (struct watchdog_trouble){0};
    if (cpuset_count(&reserved))
        return (struct watchdog_trouble){
            "the policy keeps the NMI watchdog, but it stays paused while a job reserves CPUs",
            "wait for the job to end, or revoke its grant"};
    return (struct watchdog_trouble){"the NMI watchdog is still paused, though no grant needs that",
                                     "as root, run `msrgate status`, which resumes it"};
}

char *watchdog_warning(const struct plan *plan)
{
    const struct watchdog_trouble trouble = watchdog_trouble(plan);

    return trouble.message ? xasprintf("%s; fix: %s", trouble.message, trouble.fix) : NULL;
}
