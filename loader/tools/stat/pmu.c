#include "tools/stat/pmu.h"

#include "cpu/facts.h"
#include "cpu/probe/probe.h"
#include "gate/plan_file.h"
#include "report/caller.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <sys/param.h>

#define INTEL_UNITS 0x606
#define AMD_UNITS 0xc0010299
#define ROOTS_PROFILES "monitor-kernel,energy"

static int read_siblings(unsigned cpu, enum event_scope scope, struct cpuset *cpus)
{
    static const char *const levels[] = {
        [SCOPE_CORE] = "core", [SCOPE_DIE] = "die", [SCOPE_PACKAGE] = "package"};

    if (scope == SCOPE_MACHINE)
        return cpuset_read("online", cpus);
    AUTO_FREE char *name = scope == SCOPE_L3
                               ? xasprintf("cpu%u/cache/index3/shared_cpu_list", cpu)
                               : xasprintf("cpu%u/topology/%s_cpus_list", cpu, levels[scope]);
    return cpuset_read(name, cpus);
}

static unsigned read_package(unsigned cpu)
{
    AUTO_FREE char *path =
        xasprintf("/sys/devices/system/cpu/cpu%u/topology/physical_package_id", cpu);
    AUTO_FREE char *line = file_first_line(path);

    return line ? (unsigned)strtoul(line, NULL, 10) : 0;
}

int pmu_learn_machine(struct pmu *pmu, const struct cpuset *cpus)
{
    int error = machine_open(pmu->plan.cpu_id, &pmu->machine);

    if (error)
        return error;
    pmu->siblings = read_siblings;
    pmu->package_of = read_package;
    pmu->general_width = pmu->fixed_width = 64;
    /* CPUs may differ in the width of their counters. Using only as many bits as the narrowest has
     * gives right differences on all of them. */
    FOR_EACH_CPU (cpu, cpus) {
        struct counter_facts facts = machine_counters(pmu->machine, cpu);

        pmu->amd = facts.amd;
        pmu->no_counters |= !facts.general && !facts.fixed;
        pmu->general_width = MIN(pmu->general_width, facts.general_width);
        pmu->fixed_width = MIN(pmu->fixed_width, facts.fixed_width);
        pmu->missing_events |= facts.absent_events;
    }
    return 0;
}

/* The gate does not confine root, so the profiles only say which registers there are. */
static int add_roots_profiles(struct pmu *pmu, const struct cpuset *cpus)
{
    const struct plan_grant grant = {.cpus = *cpus, .kind = SUBJECT_USER};
    AUTO(plan_free) struct plan live = pmu->plan;

    pmu->plan = (struct plan){0};
    machine_survey(pmu->machine); /* for the number of boxes */
    return resolve_profiles(&live, &grant, ROOTS_PROFILES, pmu->machine, &pmu->plan);
}

int pmu_open(struct pmu *pmu, const struct cpuset *cpus)
{
    int error = plan_load(LIVE_PLAN_PATH, &pmu->plan);

    pmu->who = caller_identity(&pmu->plan);
    if (error == -ENOENT)
        error = identity_is_root(&pmu->who)
                    ? 0
                    : failure(error, "no gate is loaded, so nothing is granted");
    if (!error)
        error = pmu_learn_machine(pmu, cpus);
    if (!error && identity_is_root(&pmu->who))
        error = add_roots_profiles(pmu, cpus);
    if (!error)
        pmu->image = image_build(&pmu->plan, cpuset_limit(cpus), 0);
    return error;
}

void pmu_close(struct pmu *pmu)
{
    machine_close(&pmu->machine);
    plan_free(&pmu->plan);
    image_free(&pmu->image);
    identity_free(&pmu->who);
}

static enum reason ask(const struct pmu *pmu, enum operation operation, unsigned cpu, uint32_t msr,
                       uint64_t value)
{
    const struct question question = {&pmu->who, operation, cpu, msr, value};

    return image_decide(&pmu->image, &pmu->plan, &question).verdict.reason;
}

bool pmu_may_read(const struct pmu *pmu, unsigned cpu, uint32_t msr)
{
    return ask(pmu, OP_READ, cpu, msr, 0) == REASON_ALLOWED;
}

bool pmu_may_write(const struct pmu *pmu, unsigned cpu, uint32_t msr, uint64_t value)
{
    enum reason reason = ask(pmu, OP_WRITE, cpu, msr, value);

    /* The plan that users can read holds no kept values, so only the kernel can judge a `keep`
     * rule. */
    return reason == REASON_ALLOWED || reason == REASON_KEEP_UNKNOWN;
}

/* Prefers a writable rule, and then the higher address: that is the alias of full width. */
static bool is_better(const struct plan_rule *rule, const struct plan_rule *best)
{
    if (!best || rule->writable != best->writable)
        return !best || rule->writable;
    return rule->msr != best->msr ? rule->msr > best->msr : rule->write > best->write;
}

const struct plan_rule *pmu_find(const struct pmu *pmu, unsigned cpu, enum role role,
                                 unsigned counter)
{
    const struct plan *plan = &pmu->plan;
    const struct plan_rule *best = NULL;

    for (size_t i = 0; i < plan->binding_count; i++) {
        if (!binding_applies(plan, &plan->bindings[i], &pmu->who, cpu))
            continue;
        const struct plan_ruleset *ruleset = &plan->rulesets[plan->bindings[i].ruleset];
        for (size_t at = 0; at < ruleset->rule_count; at++) {
            const struct plan_rule *rule = &plan->rules[ruleset->first_rule + at];

            if (rule->role == role && rule->counter == counter && is_better(rule, best))
                best = rule;
        }
    }
    return best;
}

struct cpuset pmu_granted_cpus(const struct pmu *pmu, const struct cpuset *cpus)
{
    struct cpuset granted = {0};

    for (size_t i = 0; i < pmu->plan.binding_count; i++) {
        const struct plan_binding *binding = &pmu->plan.bindings[i];
        /* This leaves out the CPUs of --read-cpus. */
        const struct cpuset own =
            cpuset_intersection(&binding->cpus, &grant_of(&pmu->plan, binding)->cpus);

        if (binding_applies(&pmu->plan, binding, &pmu->who, cpuset_next(&binding->cpus, 0)))
            granted = cpuset_union(&granted, &own);
    }
    granted = cpuset_intersection(&granted, cpus);
    return granted;
}

int pmu_energy_step(const struct pmu *pmu, unsigned cpu, uint32_t msr, double *joules)
{
    uint32_t unit_register = pmu->amd ? AMD_UNITS : INTEL_UNITS;
    uint64_t units;

    if (!pmu_may_read(pmu, cpu, unit_register))
        return -EACCES;
    int error = pmu->registers->read(pmu->registers, cpu, unit_register, &units);
    if (!error)
        *joules = machine_joules_per_count(pmu->machine, msr, units);
    return error;
}
