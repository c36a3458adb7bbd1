#include "tools/stat/leftovers.h"

#include "bpf/uncore_claims.h"
#include "gate/owners.h"
#include "report/obstacles.h"
#include "tools/stat/counter.h"
#include "util/account.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

struct sweep {
    const struct pmu *pmu;
    uint64_t counters;
    bool met_own, met_others;
};

/* A write to a box that is absent faults, and still ends the claim that an earlier one has made. */
static int stop_register(const struct pmu *pmu, unsigned cpu, const struct plan_rule *rule)
{
    const enum role role = rule->role;
    const uint64_t resting = role_is_freeze(role) ? thawing_value(role) : 0;

    if (!pmu_may_write(pmu, cpu, rule->msr, resting))
        return 0;

    int error = pmu->registers->write(pmu->registers, cpu, rule->msr, resting);

    if (error == -EIO)
        return 0;
    return error == -EPERM ? WRITES_REFUSED : error;
}

static int unit_stop(const struct pmu *pmu, unsigned cpu, enum uncore_unit unit)
{
    const uint64_t counter = UNIT_BIT(unit);
    int error = 0;

    if (unit != UNIT_FREEZE && ask_counters_in(pmu->registers, cpu, counter, COUNTER_PERFS))
        return -EINPROGRESS;
    for (size_t i = 0; i < pmu->plan.rule_count && !error; i++) {
        const struct plan_rule *rule = &pmu->plan.rules[i];
        const bool has_resting_value = role_is_select(rule->role) ||
                                       role_is_box_control(rule->role) ||
                                       role_is_freeze(rule->role);

        if (has_resting_value && rule->unit == unit &&
            ask_counters_in(pmu->registers, cpu, counter, COUNTER_YOURS))
            error = stop_register(pmu, cpu, rule);
    }
    return error ?: ask_counters_in(pmu->registers, cpu, counter, COUNTER_YOURS) ? -EACCES : 0;
}

static char *why_not_stopped(int error)
{
    if (error == -EINPROGRESS)
        return xstrdup("the kernel is using the same unit now; try again afterwards");
    if (error == WRITES_REFUSED)
        return obstacles_describe(obstacle_to_writing());
    if (error == -EACCES)
        return xstrdup("your grant no longer allows that, or you are locked out; ask root");
    if (error == -EBUSY)
        return xstrdup("it shares its control register with a counter that is not yours");
    return xstrdup(strerror(-error));
}

static int stop_one(const struct pmu *pmu, unsigned cpu, unsigned counter)
{
    AUTO_FREE char *name = counter_name(counter);
    AUTO_FREE char *user = account_name(SUBJECT_USER, pmu->who.uid);
    int error = ALL_UNITS >> counter & 1 ? unit_stop(pmu, cpu, counter - FIRST_UNIT_COUNTER)
                                         : counter_stop(pmu, cpu, counter);

    if (!error) {
        printf("released %s on CPU %u from %s\n", name, cpu, user);
        return 0;
    }
    /* perf may have taken it since we asked. Then nothing of ours is left to stop. */
    if (error == -EBUSY && !ask_counters_in(pmu->registers, cpu, 1ULL << counter, COUNTER_YOURS))
        return 0;
    AUTO_FREE char *why = why_not_stopped(error);
    return failure(error, "cannot stop %s on CPU %u: %s", name, cpu, why);
}

static int sweep_cpu(struct sweep *sweep, unsigned cpu)
{
    struct registers *registers = sweep->pmu->registers;
    int answer = ask_takeovers(registers, cpu), error = 0;

    if (answer == -ENOTTY)
        return failure(answer, "the gate does not say which counters are yours: you are exempt "
                               "from it, or root has yet to upgrade it with `msrgate load`");
    if (answer < 0) {
        report_errno(answer, "cannot open the device of CPU %u", cpu);
        return answer;
    }
    uint64_t own = ask_counters_in(registers, cpu, sweep->counters, COUNTER_YOURS);
    sweep->met_own |= own != 0;
    sweep->met_others |= ask_counters_in(registers, cpu, sweep->counters, COUNTER_OTHER_USERS) != 0;
    FOR_EACH_COUNTER (counter, own)
        error = stop_one(sweep->pmu, cpu, counter) ?: error;
    return error;
}

static int sweep_cpus(struct sweep *sweep, const struct cpuset *cpus, bool named)
{
    int error = 0;

    FOR_EACH_CPU (cpu, cpus) {
        error = sweep_cpu(sweep, cpu) ?: error;
        if (error == -ENOTTY || error == WRITES_REFUSED)
            break;
    }
    if (error || sweep->met_own)
        return error;
    if (named && sweep->met_others)
        return failure(-EPERM, "what is running there is another user's; only they or root can "
                               "release it");
    notice("no counter of yours is running%s", named ? " there" : "");
    return 0;
}

int stop_own_counters(const struct cpuset *cpus, uint64_t counters, bool named)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    AUTO(pmu_close) struct pmu pmu = {.registers = &nodes.registers};
    struct cpuset online;
    int error = cpuset_read("online", &online);

    if (!error)
        error = pmu_open(&pmu, &online);
    if (error)
        return error;
    struct cpuset granted = pmu_granted_cpus(&pmu, &online);
    if (cpus)
        granted = cpuset_intersection(&granted, cpus);
    if (!cpuset_count(&granted))
        return failure(-EACCES,
                       "the policy grants you nothing%s, so only root can release counters",
                       cpus ? " on these CPUs" : "");
    return sweep_cpus(&(struct sweep){.pmu = &pmu, .counters = counters}, &granted, named);
}
