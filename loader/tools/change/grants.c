#include "tools/change/grants.h"

#include "compile/derive.h"
#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "gate/perf/room.h"
#include "tools/change/change.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

static int first_error(int earlier, int later)
{
    return earlier ? earlier : later;
}

static const struct job *find_job(const struct job_list *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->jobs[i].terms.id, id) == 0)
            return &list->jobs[i];
    }
    return NULL;
}

/* The registers are restored first, and the job's counters freed afterwards. In the other order,
 * another user could claim a counter in between, and we would then overwrite their setup. */
static int finish_cpu(const struct gate *gate, const struct job *job, const struct job_list *others,
                      unsigned cpu, struct registers *registers)
{
    struct claims claims;
    int error = gate_read_claims(gate, cpu, &claims);

    if (error)
        return error;
    uint64_t counters = job_counters(job, others, cpu, &claims);
    error = job_restore_cpu(job, others, cpu, &claims, registers);
    /* EPERM means that the kernel is locked down. Then the job could not write either. */
    if (error == -EPERM)
        error = 0;
    return first_error(error, counters ? gate_release(gate, cpu, counters, job->terms.uid) : 0);
}

/* The record is erased even if a register cannot be restored. Otherwise every later `revoke` would
 * try it again, and fail. */
static int finish(const struct gate *gate, const struct job *job, const struct job_list *others)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    int error = 0;

    FOR_EACH_CPU (cpu, &job->terms.cpus)
        error = first_error(error, finish_cpu(gate, job, others, cpu, &nodes.registers));
    if (error)
        notice("grant %s has ended, but not all of its registers are back", job->terms.id);
    return first_error(error, job_erase(JOBS_DIRECTORY, job));
}

/* Finishes the records whose grant has ended, and removes them from the list. */
static int finish_ungranted(const struct gate *gate, struct job_list *list)
{
    int error = 0;

    for (size_t i = list->count; i-- > 0;) {
        if (plan_has_job(&gate->plan, list->jobs[i].terms.id))
            continue;
        AUTO(job_free) struct job job = list->jobs[i];
        list->jobs[i] = list->jobs[--list->count];
        error = first_error(error, finish(gate, &job, list));
    }
    return error;
}

static int record(const struct gate *gate, const struct plan *next, const struct machine *machine,
                  const struct job_terms *terms, const struct job_list *others)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct identity user = identity_of_user(terms->uid);
    AUTO_FREE uint32_t *groups = user.groups;
    const struct job_scope scope = {terms->id, &user, machine_holding(machine, &terms->cpus)};
    AUTO(job_free) struct job job = {*terms, snapshot_cover(next, &terms->cpus, &scope)};

    FOR_EACH_CPU (cpu, &terms->cpus) {
        struct claims claims;
        int error = gate_read_claims(gate, cpu, &claims);

        if (!error)
            error = job_capture_cpu(&job, others, cpu, &claims, &nodes.registers);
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
    struct plan_grant grant = {
        .cpus = terms->cpus, .kind = SUBJECT_USER, .id = terms->uid, .reserve = terms->reserve};
    AUTO(machine_close) struct machine *machine = NULL;
    int error = machine_open(gate->plan.cpu_id, &machine);

    memcpy(grant.job, terms->id, sizeof(grant.job));
    if (error)
        return error;
    machine_survey(machine);
    error = resolve_profiles(&gate->plan, &grant, terms->profiles, machine, next);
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
    int error = job_list_load(JOBS_DIRECTORY, &list);

    if (error)
        return error;
    /* A failure here is reported, but it concerns an earlier job and does not stop this one. */
    finish_ungranted(gate, &list);
    const struct job *earlier = find_job(&list, terms->id);
    if (earlier ? memcmp(&earlier->terms, terms, sizeof(*terms)) != 0
                : plan_has_job(&gate->plan, terms->id))
        return failure(-EEXIST, "%s is granted already, on other terms; revoke it first",
                       terms->id);
    /* A repeated `grant` publishes again: the first may have been killed before it opened the
     * nodes. */
    if (earlier)
        return perf_make_room(&gate->plan, &gate->plan, terms->id)
                   ?: change_plan(gate, &gate->plan);
    error = prepare(gate, terms, &list, &next);
    return error ? error : change_plan(gate, &next);
}

static int end(struct gate *gate, const char *id)
{
    AUTO(job_list_free) struct job_list list = {0};
    /* Access ends even if the job's record cannot be read. That error is returned afterwards. */
    int unreadable = job_list_load(JOBS_DIRECTORY, &list);

    if (plan_has_job(&gate->plan, id) || find_job(&list, id)) {
        AUTO(plan_free) struct plan next = {0};
        int error = plan_without_job(&gate->plan, id, &next);

        if (!error)
            error = change_plan(gate, &next);
        if (error)
            return error;
    }
    return first_error(unreadable, finish_ungranted(gate, &list));
}

int job_grant(struct gate *gate, const struct job_terms *terms)
{
    return change_settle(gate, begin(gate, terms));
}

int job_revoke(struct gate *gate, const char *id)
{
    return change_settle(gate, end(gate, id));
}
