#include "tools/jobs/ending.h"

#include "gate/lifecycle.h"
#include "tools/jobs/stopping.h"
#include "tools/jobs/units.h"
#include "tools/snapshot/counters.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

/* The former values are unknown, but a counter that ran on without an owner would be in the next
 * user's way. So the stand-in has zero for each register that starts one. */
static struct job stand_in(const struct plan *plan, const struct plan_grant *grant)
{
    struct identity user = {.uid = grant->kind == SUBJECT_USER ? grant->id : NO_UID};

    memcpy(user.cgroup, grant->cgroup, sizeof(user.cgroup));
    const struct job_scope scope = {.id = grant->job, .user = &user};
    struct job job = {.terms = {.cpus = grant->cpus, .uid = user.uid},
                      .found = snapshot_cover(plan, &grant->cpus, &scope),
                      .number = grant->job_number,
                      .lost = true};

    memcpy(job.terms.id, grant->job, sizeof(job.terms.id));
    for (size_t i = 0; i < job.found.count; i++) {
        if (!enable_bits(&job.found.registers[i]))
            job.found.registers[i].mask = 0;
    }
    snapshot_prune(&job.found);
    return job;
}

void jobs_add_lost(struct job_list *list, const struct plan *plan, const char *id)
{
    const size_t stored = list->count;

    for (size_t i = 0; i < plan->grant_count; i++) {
        const struct plan_grant *grant = &plan->grants[i];

        if (is_users_job(grant) && (!id || strcmp(grant->job, id) == 0) &&
            !job_list_find(&(struct job_list){list->jobs, stored}, grant->job))
            *APPEND(list->jobs, list->count) = stand_in(plan, grant);
    }
    job_list_sort(list);
}

/* The registers are restored first, and the job's counters freed afterwards. In the other order,
 * another user could claim a counter in between, and we would then overwrite their setup. `gate` is
 * NULL if its programs have gone, and the counters' owners with them. */
static int finish_cpu(const struct gate *gate, const struct job *job, const struct job_list *others,
                      unsigned cpu, const struct unit_standing *units, struct registers *registers)
{
    struct claims claims = {0};
    int error = gate ? gate_read_claims(gate, cpu, &claims) : 0;

    if (error)
        return error;
    uint64_t counters = job_counters(job, others, cpu, &claims);
    error = job_restore_cpu(job, others, cpu, &claims, units ? units_in_use(&units[cpu]) : 0,
                            registers);
    /* EPERM means that the kernel is locked down. Then the job could not write either. */
    if (error == -EPERM)
        error = 0;
    return first_error(error, counters ? gate_release(gate, cpu, counters, job_owner(job)) : 0);
}

/* The record is erased even if a register cannot be restored. Otherwise every later `revoke` would
 * try it again, and fail. */
static int finish(const struct gate *gate, const struct job *job, const struct job_list *others)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    int error = gate && job->number ? job_stop_counters(gate, job, others, &nodes.registers) : 0;

    AUTO_FREE struct unit_standing *units = NULL;

    if (gate)
        error =
            first_error(error, gate_read_units(gate, &units)
                                   ?: job_stop_units(gate, job, others, units, &nodes.registers));
    FOR_EACH_CPU (cpu, &job->terms.cpus)
        error = first_error(error, finish_cpu(gate, job, others, cpu, units, &nodes.registers));
    if (job->lost)
        return failure(
            -ENOENT, "grant %s has ended, but its saved registers are lost and cannot be put back",
            job->terms.id);
    if (error)
        notice("grant %s has ended, but not all of its registers are back", job->terms.id);
    return first_error(error, job_erase(JOBS_DIRECTORY, job));
}

/* Moves the jobs that the plan does not grant to a list of their own. */
static struct job_list take_ended(struct job_list *list, const struct plan *plan)
{
    AUTO_FREE bool *granted = xcalloc(list->count, sizeof(*granted));
    struct job_list ended = {0};
    size_t kept = 0;

    for (size_t i = 0; i < plan->grant_count; i++) {
        const struct job *job = job_list_find(list, plan->grants[i].job);

        if (job)
            granted[job - list->jobs] = true;
    }
    for (size_t i = 0; i < list->count; i++) {
        if (granted[i])
            list->jobs[kept++] = list->jobs[i];
        else
            *APPEND(ended.jobs, ended.count) = list->jobs[i];
    }
    list->count = kept;
    return ended;
}

/* Jobs that have ended need not spare each other's registers: where they overlap, their records
 * hold the same values. */
int jobs_finish_ended(const struct gate *gate, struct job_list *list)
{
    AUTO(job_list_free) struct job_list ended = take_ended(list, &gate->plan);
    const struct gate *running = gate_has_programs() ? gate : NULL;
    int error = 0;

    for (size_t i = 0; i < ended.count; i++)
        error = first_error(error, finish(running, &ended.jobs[i], list));
    return error;
}

void jobs_finish_stored(const struct gate *gate)
{
    AUTO(job_list_free) struct job_list list = {0};

    job_list_load(JOBS_DIRECTORY, &list);
    jobs_finish_ended(gate, &list);
}
