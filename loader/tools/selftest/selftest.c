#include "tools/selftest/selftest.h"

#include "cpu/describe.h"
#include "cpu/machine.h"
#include "gate/gate.h"
#include "tools/selftest/measuring.h"
#include "tools/selftest/refusals.h"
#include "util/ask.h"
#include "util/cleanup.h"

#include <signal.h>
#include <string.h>

static const char *why_untestable(struct bench *bench, struct cpuset *granted)
{
    struct cpuset online;

    if (process_is_root())
        return "the gate does not confine root; run this as a user who has a grant";
    if (!gate_is_loaded())
        return "no gate is loaded; root loads one with `msrgate load`";
    if (cpuset_read("online", &online) || pmu_open(&bench->pmu, &online))
        return "cannot read the policy in force, or examine the CPUs; see `msrgate doctor`";
    *granted = pmu_granted_cpus(&bench->pmu, &online);
    if (!cpuset_count(granted))
        return "the policy grants you nothing; `msrgate doctor` says why";
    int answer = ask_takeovers(bench->pmu.registers, cpuset_next(granted, 0));
    if (answer == -ENOTTY)
        return "you are exempt from the gate, or root has yet to upgrade it with `msrgate load`";
    return answer < 0 ? "you have a grant, but cannot open the device; see `msrgate doctor`" : NULL;
}

/* Returns false if the gate refuses the read. */
static bool read_granted(struct bench *bench, struct step *step, uint32_t msr)
{
    AUTO_FREE char *name = describe_register(bench->pmu.machine, msr);
    uint64_t value;
    int error = bench->pmu.registers->read(bench->pmu.registers, step->cpu, msr, &value);

    if (!error)
        step_end(step, STEP_PASSED, "read %s", name);
    else if (error == -ECANCELED)
        step_leave_out(step, bench->careful.monitor);
    else if (error == -EACCES)
        step_end(step, STEP_BLOCKED,
                 "the policy grants %s, but the gate refuses it: a monitor has "
                 "locked you out, until root runs `msrgate unlock`",
                 name);
    else
        step_end(step, STEP_FAILED, "cannot read %s: %s", name, strerror(-error));
    return error != -EACCES;
}

/* A gate that refused everything would pass the refusals, so one allowed access comes first. The
 * CPU may lack a register that a site has listed, so any one that reads is enough. */
static bool test_reading(struct bench *bench, unsigned cpu)
{
    struct step *step = step_begin(bench->steps, "read", cpu);
    const struct plan *plan = &bench->pmu.plan;

    step_end(step, STEP_SKIPPED, "your grant has no register that this CPU has");
    for (size_t i = 0; i < plan->rule_count && step->verdict != STEP_PASSED; i++) {
        const uint32_t msr = plan->rules[i].msr;

        if (pmu_may_read(&bench->pmu, cpu, msr) && !read_granted(bench, step, msr))
            return false;
    }
    return true;
}

static void test_each_kind(struct bench *bench, const struct cpuset *granted)
{
    const struct machine *machine = bench->pmu.machine;

    for (size_t i = 0; i < machine->kind_count; i++) {
        struct cpuset online = cpuset_intersection(&machine->kinds[i].cpus, &machine->online);
        struct cpuset cpus = cpuset_intersection(&online, granted);

        if (cpuset_count(&cpus))
            test_counting(bench, &cpus);
        else if (cpuset_count(&online))
            step_end(step_begin(bench->steps, "count", cpuset_next(&online, 0)), STEP_SKIPPED,
                     "you have no grant on a CPU of this kind");
    }
}

/* A package's energy may be granted on other CPUs than the counters are. */
static unsigned cpu_for_energy(const struct pmu *pmu, const struct cpuset *granted)
{
    struct event_list list;

    events_parse("energy-pkg", pmu->amd, &list);
    FOR_EACH_CPU (cpu, granted) {
        if (pmu_may_read(pmu, cpu, list.events[0].source.msr))
            return cpu;
    }
    return cpuset_next(granted, 0);
}

void selftest_run(struct steps *steps)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct bench bench = {.steps = steps};
    struct cpuset granted;
    sigset_t all, before;

    bench.careful = careful_registers(&bench.pmu, &nodes.registers);
    bench.pmu.registers = &bench.careful.registers;
    const char *why = why_untestable(&bench, &granted);
    /* The test takes about a second. Ctrl-C waits for its end, so no counter stays borrowed. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (why) {
        step_end(step_begin(steps, "grant", NO_CPU), STEP_BLOCKED, "%s", why);
    } else if (test_reading(&bench, cpuset_next(&granted, 0))) {
        test_each_kind(&bench, &granted);
        test_energy(&bench, cpu_for_energy(&bench.pmu, &granted));
        test_refusals(&bench, &granted);
        test_put_back(&bench);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    free(bench.not_put_back);
    pmu_close(&bench.pmu);
}
