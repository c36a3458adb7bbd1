#include "gate/perf/room.h"

#include "compile/pmu_needs.h"
#include "gate/perf/holds.h"
#include "gate/perf/leftovers.h"
#include "gate/perf/watchdog.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

static bool pauses_watchdog(const struct plan *plan)
{
    return plan->pause_watchdog && plan_needs_counters(plan);
}

#define WATCHDOG_IS_KEPT                                                                     \
    "the policy keeps the NMI watchdog, which needs a counter there; set `watchdog: pause` " \
    "in the policy, or load it without --keep-watchdog"

static const char *obstacle(const struct plan *plan, int error)
{
    if (error == -EOPNOTSUPP)
        return "perf has no hardware counters there, as in a virtual machine without a PMU";
    if (error != -EBUSY)
        return strerror(-error);
    if (!watchdog_is_on())
        return "a pinned perf event is there already; end the program that opened it";
    return plan->pause_watchdog ? "the NMI watchdog could not be paused" : WATCHDOG_IS_KEPT;
}

/* Ends the holds on these CPUs. The watchdog cannot start on a CPU that has a hold. So if root has
 * turned it on meanwhile, it is not running on these CPUs although its setting says so, and has to
 * be restarted. */
static int end_holds(struct holds *holds, const struct cpuset *cpus)
{
    int error = holds_release(holds, cpus);

    if (!error && cpuset_count(cpus))
        watchdog_restart();
    return error ?: holds_forget(holds, cpus);
}

/* Places holds on `cpus`. Fails at the first CPU of `required` that cannot be held, and only warns
 * about the other CPUs. */
static int hold_cpus(const struct plan *plan, const struct cpuset *cpus,
                     const struct cpuset *required)
{
    AUTO(holds_close) struct holds holds = {0};

    if (!cpuset_count(cpus))
        return 0;
    int error = holds_open(&holds);
    const struct cpuset missing = cpuset_difference(cpus, &holds.effective);
    const struct cpuset lost = cpuset_intersection(&missing, &holds.recorded);

    error = error ?: holds_release(&holds, &lost);
    if (error)
        return error;
    FOR_EACH_CPU (cpu, &missing) {
        error = holds_take(&holds, cpu);
        if (error && cpuset_has(required, cpu))
            return failure(error, "cannot reserve CPU %u: %s", cpu, obstacle(plan, error));
        if (error)
            notice("warning: CPU %u is not reserved: %s", cpu, obstacle(plan, error));
    }
    return 0;
}

/* Looks only at `scope`, so that a job's start does not interrupt other jobs' CPUs. */
static int make_room(const struct plan *plan, const struct cpuset *scope,
                     const struct cpuset *required)
{
    struct cpuset online, reserved = plan_reserved_cpus(plan);
    int error = cpuset_read("online", &online);

    if (error)
        return error;
    struct cpuset vacated = cpuset_intersection(scope, &online);
    reserved = cpuset_intersection(&reserved, &vacated);
    if (!pauses_watchdog(plan))
        vacated = reserved;
    else if (watchdog_is_on() && watchdog_pause() == 0)
        vacated = online;
    error = hold_cpus(plan, &reserved, required);
    if (error || !cpuset_count(&vacated))
        return error;

    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    leftovers_clear(plan, &vacated, &nodes.registers);
    return 0;
}

static struct cpuset cpus_of_job(const struct plan *plan, const char *job)
{
    for (size_t i = 0; *job && i < plan->grant_count; i++) {
        if (strcmp(plan->grants[i].job, job) == 0)
            return plan->grants[i].cpus;
    }
    return cpuset_all();
}

int perf_make_room(const struct plan *in_force, const struct plan *next, const char *job)
{
    const struct cpuset scope = cpus_of_job(next, job), required = plan_cpus_reserved_by(next, job);

    /* A hold would succeed now, but only because the watchdog is paused, and this plan ends the
     * pause. */
    if (cpuset_count(&required) && !next->pause_watchdog && watchdog_is_paused())
        return failure(-EBUSY, "cannot reserve CPU %u: " WATCHDOG_IS_KEPT,
                       cpuset_next(&required, 0));
    /* A reservation that was lost must not block a new policy, which may take access away. */
    const struct cpuset earlier = *job ? (struct cpuset){0} : plan_cpus_reserved_by(in_force, "");
    const struct cpuset newly_required = cpuset_difference(&required, &earlier);

    return make_room(next, &scope, &newly_required);
}

void perf_regain_room(const struct plan *in_force, const struct cpuset *cpus)
{
    make_room(in_force, cpus, &(struct cpuset){0});
}

int perf_find_lost_room(const struct plan *in_force, struct lost_room *lost)
{
    AUTO(holds_close) struct holds holds = {0};
    struct cpuset online, reserved = plan_reserved_cpus(in_force);
    int error = cpuset_read("online", &online) ?: holds_open(&holds);

    if (error)
        return error;
    reserved = cpuset_intersection(&reserved, &online);
    *lost = (struct lost_room){pauses_watchdog(in_force) && watchdog_is_on(),
                               cpuset_difference(&reserved, &holds.effective)};
    return 0;
}

void perf_give_back(const struct plan *in_force)
{
    AUTO(holds_close) struct holds holds = {0};
    const struct cpuset reserved = plan_reserved_cpus(in_force);

    if (holds_open(&holds))
        return;
    const struct cpuset ended = cpuset_difference(&holds.recorded, &reserved);
    /* The watchdog resumes only when no CPU is reserved, because it could not start on such a CPU.
     * This matters if the policy has changed to `watchdog: keep` while a job has a reservation. */
    if (end_holds(&holds, &ended) == 0 && !pauses_watchdog(in_force) && !cpuset_count(&reserved))
        watchdog_resume();
}
