#include "tools/change/grants.h"

#include "compile/derive.h"
#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "gate/job_names.h"
#include "gate/perf/room.h"
#include "tools/change/change.h"
#include "tools/jobs/ending.h"
#include "tools/jobs/units.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

/* `grant` leaves so many generations for the commands that take access away. */
#define GENERATIONS_HELD_BACK (1U << 20)

static int record(const struct gate *gate, const struct plan *next, const struct machine *machine,
                  const struct job_terms *terms, const struct job_list *others)
{
    const struct plan_grant *grant = &next->grants[next->grant_count - 1];
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct identity user = identity_of_user(terms->uid);
    AUTO_FREE uint32_t *groups = user.groups;

    memcpy(user.cgroup, terms->cgroup, sizeof(user.cgroup));
    const struct job_scope scope = {terms->id, &user, machine_holding(machine, &terms->cpus)};
    AUTO(job_free)
    struct job job = {.terms = *terms,
                      .found = snapshot_cover(next, &terms->cpus, &scope),
                      .number = grant->job_number};

    AUTO_FREE struct unit_standing *units = NULL;
    int error = gate_read_units(gate, &units);

    if (error)
        return error;
    snapshot_drop_copies(&job.found, units, gate->cpu_count);
    FOR_EACH_CPU (cpu, &terms->cpus) {
        struct claims claims;

        error = gate_read_claims(gate, cpu, &claims)
                    ?: job_capture_cpu(&job, others, cpu, &claims, units_in_use(&units[cpu]),
                                       &nodes.registers);
        if (error)
            return error;
    }
    snapshot_prune(&job.found);
    return job_store(JOBS_DIRECTORY, &job);
}

/* Compiles the plan that includes the job, and stores the job's record. */
static int prepare(const struct gate *gate, const struct job_terms *terms,
                   const struct job_list *others, struct plan *next)
{
    const bool has_user = terms->uid != NO_UID;
    struct plan_grant grant = {.cpus = terms->cpus,
                               .kind = has_user ? SUBJECT_USER : SUBJECT_CGROUP,
                               .id = has_user ? terms->uid : 0,
                               .reserve = terms->reserve};
    AUTO(machine_close) struct machine *machine = NULL;
    int error = machine_open(gate->plan.cpu_id, &machine);

    memcpy(grant.job, terms->id, sizeof(grant.job));
    memcpy(grant.cgroup, terms->cgroup, sizeof(grant.cgroup));
    if (!error && grant.cgroup[0])
        error = change_check_cgroups(gate) ?: gate_number_job(gate, &grant);
    if (error)
        return error;
    machine_survey(machine);
    error = resolve_job(&gate->plan, &grant, terms->profiles, &terms->read_cpus, machine, next);
    /* This comes before the registers are saved. Otherwise `revoke` would restore the values that
     * perf had left in them. */
    if (!error)
        error = perf_make_room(&gate->plan, next, terms->id);
    return error ? error : record(gate, next, machine, terms, others);
}

static int begin(struct gate *gate, const struct job_terms *terms)
{
    AUTO(plan_free) struct plan next = {0};
    AUTO(job_list_free) struct job_list list = {0};
    int error =
        gate_check_generations(gate, GENERATIONS_HELD_BACK) ?: job_list_load(JOBS_DIRECTORY, &list);

    if (error)
        return error;
    /* A failure here is reported, but it concerns an earlier job and does not stop this one. */
    jobs_finish_ended(gate, &list);
    const struct job *earlier = job_list_find(&list, terms->id);
    if (earlier ? memcmp(&earlier->terms, terms, sizeof(*terms)) != 0
                : plan_has_job(&gate->plan, terms->id))
        return failure(-EEXIST, "%s is granted already, on other terms; revoke it first",
                       terms->id);
    /* A repeated `grant` sees to the nodes again: the first may have been killed before it opened
     * them. */
    if (earlier)
        return perf_make_room(&gate->plan, &gate->plan, terms->id) ?: change_nodes(gate);
    error = prepare(gate, terms, &list, &next);
    if (error)
        return error;
    error = change_plan(gate, &next);
    if (error && !plan_has_job(&gate->plan, terms->id))
        job_erase(JOBS_DIRECTORY, &(struct job){.terms = *terms});
    return error;
}

/* No failure holds up the steps after it: access ends even if a record cannot be read, and the
 * registers come back even if a node's ACL cannot be set. */
static int end(struct gate *gate, const char *id)
{
    AUTO(job_list_free) struct job_list list = {0};
    AUTO(plan_free) struct plan next = {0};
    int error = job_list_load(JOBS_DIRECTORY, &list);

    jobs_add_lost(&list, &gate->plan, id);
    if (job_list_find(&list, id))
        error = first_error(error,
                            plan_without_job(&gate->plan, id, &next) ?: change_plan(gate, &next));
    return first_error(error, jobs_finish_ended(gate, &list));
}

int job_grant(struct gate *gate, const struct job_terms *terms)
{
    return change_settle(gate, begin(gate, terms));
}

int job_revoke(struct gate *gate, const char *id)
{
    return change_settle(gate, end(gate, id));
}
