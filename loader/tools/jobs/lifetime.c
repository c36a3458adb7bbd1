#include "tools/jobs/lifetime.h"

#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>

static int first_error(int earlier, int later)
{
    return earlier ? earlier : later;
}

static bool is_granted(const struct plan *plan, const char *id)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        if (strcmp(plan->bindings[i].job, id) == 0)
            return true;
    }
    return false;
}

static const struct job *find_job(const struct job_list *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->jobs[i].terms.id, id) == 0)
            return &list->jobs[i];
    }
    return NULL;
}

/* Counters are freed last, so that nobody claims one that is about to be overwritten. */
static int finish_cpu(const struct gate *gate, const struct job *job, const struct job_list *others,
                      unsigned cpu, struct registers *registers)
{
    struct claims claims;
    int error = gate_read_claims(gate, cpu, &claims);

    if (error)
        return error;
    uint64_t counters = job_counters(job, others, cpu, &claims);
    error = job_restore_cpu(job, others, cpu, &claims, registers);
    /* Under lockdown nobody can write, so what has changed is not the job's doing. */
    if (error == -EPERM)
        error = 0;
    return first_error(error, counters ? gate_release(gate, cpu, counters, job->terms.uid) : 0);
}

/* The record goes even if a register fails, or every later job would fail on it too. */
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

/* Leaves the jobs that have a grant in the list. */
static int finish_ungranted(const struct gate *gate, struct job_list *list)
{
    int error = 0;

    for (size_t i = list->count; i-- > 0;) {
        if (is_granted(&gate->plan, list->jobs[i].terms.id))
            continue;
        AUTO(job_free) struct job job = list->jobs[i];
        list->jobs[i] = list->jobs[--list->count];
        error = first_error(error, finish(gate, &job, list));
    }
    return error;
}

static int record(const struct gate *gate, const struct machine *machine,
                  const struct job_terms *terms, const struct job_list *others)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    struct identity user = identity_of_user(terms->uid);
    AUTO_FREE uint32_t *groups = user.groups;
    const struct job_scope scope = {terms->id, &user, machine_holding(machine, &terms->cpus)};
    AUTO(job_free) struct job job = {*terms, snapshot_cover(&gate->plan, &terms->cpus, &scope)};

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

/* Adds the job to gate->plan, and stores its record. */
static int prepare(struct gate *gate, const struct job_terms *terms, const struct job_list *others)
{
    struct plan_binding binding = {.cpus = terms->cpus, .kind = SUBJECT_USER, .id = terms->uid};
    AUTO(machine_close) struct machine *machine = NULL;
    int error = machine_open(gate->plan.cpu_id, &machine);

    memcpy(binding.job, terms->id, sizeof(binding.job));
    if (error)
        return error;
    machine_survey(machine);
    error = resolve_profiles(terms->profiles, machine, &binding, &gate->plan);
    return error ? error : record(gate, machine, terms, others);
}

int job_grant(struct gate *gate, const struct job_terms *terms)
{
    AUTO(job_list_free) struct job_list list = {0};
    int error = job_list_load(JOBS_DIRECTORY, &list);

    if (error)
        return error;
    /* What fails here is reported, and is no fault of this job. */
    finish_ungranted(gate, &list);
    const struct job *earlier = find_job(&list, terms->id);
    if (earlier ? memcmp(&earlier->terms, terms, sizeof(*terms)) != 0
                : is_granted(&gate->plan, terms->id))
        return failure(-EEXIST, "%s is granted already, on other terms; revoke it first",
                       terms->id);
    if (!earlier)
        error = prepare(gate, terms, &list);
    /* Also when repeated: the first run may have been killed before it opened the nodes. */
    return error ? error : gate_publish(gate);
}

int job_revoke(struct gate *gate, const char *id)
{
    AUTO(job_list_free) struct job_list list = {0};
    /* A record that cannot be read must not keep access open. */
    int unreadable = job_list_load(JOBS_DIRECTORY, &list);

    if (is_granted(&gate->plan, id) || find_job(&list, id)) {
        int error = plan_remove_job(&gate->plan, id);

        if (!error)
            error = gate_publish(gate);
        if (error)
            return error;
    }
    return first_error(unreadable, finish_ungranted(gate, &list));
}
