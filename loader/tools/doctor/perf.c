/* The counters that users share with the kernel: the NMI watchdog, and reservations. */
#include "tools/doctor/doctor.h"

#include "compile/pmu_needs.h"
#include "gate/perf/holds.h"
#include "gate/perf/standing.h"
#include "gate/perf/watchdog.h"
#include "util/cleanup.h"

void examine_watchdog(struct findings *findings, const struct plan *plan)
{
    const struct watchdog_trouble trouble = watchdog_trouble(plan);

    if (trouble.message)
        found_warning(findings, "nmi-watchdog", trouble.fix, "%s", trouble.message);
    else if (watchdog_is_on())
        found_ok(findings, "nmi-watchdog",
                 "the NMI watchdog is on, and pauses when a grant can program counters");
    else if (watchdog_is_paused())
        found_ok(findings, "nmi-watchdog",
                 "the NMI watchdog is paused while a grant can program counters");
    else
        found_ok(findings, "nmi-watchdog", "the NMI watchdog is off");
}

void examine_reservations(struct findings *findings, const struct plan *plan)
{
    AUTO(holds_close) struct holds holds = {0};
    struct cpuset online = {0}, reserved = plan_reserved_cpus(plan);

    cpuset_read("online", &online);
    reserved = cpuset_intersection(&reserved, &online);
    if (!cpuset_count(&reserved))
        return;
    AUTO_FREE char *list = cpuset_format(&reserved);
    if (!process_is_root()) {
        found_ok(findings, "reservations",
                 "CPUs %s are reserved; only root can check that perf is kept off them", list);
        return;
    }
    /* If the holds cannot be read, none counts as effective. */
    holds_open(&holds);
    const struct cpuset lost = cpuset_difference(&reserved, &holds.effective);
    AUTO_FREE char *lost_list = cpuset_format(&lost);
    if (cpuset_count(&lost))
        found_failure(findings, "reservations",
                      "run `msrgate hotplug`, which reserves them again or says why it cannot",
                      "CPUs %s should be reserved, but perf can take their counters", lost_list);
    else
        found_ok(findings, "reservations", "perf is kept off CPUs %s", list);
}
