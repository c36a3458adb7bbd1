#include "tools/change/lifecycle.h"

#include "compile/derive.h"
#include "gate/perf/room.h"
#include "tools/change/change.h"
#include "tools/jobs/ending.h"
#include "util/cleanup.h"
#include "util/report.h"

/* `basis` is the plan that is in force while the new programs are tested. */
static int install_programs(struct gate *gate, const struct plan *basis)
{
    AUTO(candidate_close) struct candidate *candidate = NULL;
    AUTO(plan_free) struct plan testing = {0};
    int error = candidate_open(gate, &candidate);

    if (!error)
        error = plan_with_self_test(basis, &testing);
    if (!error)
        error = change_kernel(gate, &testing);
    return error ? error : candidate_install(gate, candidate);
}

/* Grants nothing from here on, to descriptors old or new, and restores the jobs' registers. One
 * that cannot be restored is reported, and is no reason to fail. */
static int close_gate(struct gate *gate)
{
    AUTO(plan_free) struct plan closed = plan_closed(&gate->plan);
    AUTO(job_list_free) struct job_list jobs = {0};

    job_list_load(JOBS_DIRECTORY, &jobs);
    jobs_add_lost(&jobs, &gate->plan, NULL);
    gate->state->closing = 1;
    int error = change_plan(gate, &closed);

    jobs_finish_ended(gate, &jobs);
    return change_settle(gate, error);
}

static bool has_jobs(const struct plan *plan)
{
    for (size_t i = 0; i < plan->grant_count; i++) {
        if (is_users_job(&plan->grants[i]))
            return true;
    }
    return false;
}

/* Returns -EBUSY, without a message, if a confined descriptor is open. */
static int remove_if_unused(struct gate *gate)
{
    const bool has_programs = gate_has_programs();
    int error = has_programs ? gate_stop_if_unused(gate) : 0;

    if (error)
        return error;
    /* The grants end before their records go. Otherwise, if we were killed here, an `apply` would
     * open the gate again to jobs whose registers nobody would restore. */
    if (has_jobs(&gate->plan))
        close_gate(gate);
    plan_free(&gate->plan);
    jobs_finish_stored(gate);
    error = has_programs ? gate_retire() : 0;
    if (error)
        return error;
    error = change_settle(gate, 0) ?: gate_remove_remains();
    /* Again, in case the reservations could not be ended before: unmounting has ended them. */
    return change_settle(gate, error);
}

static int load_first(struct gate *gate, const struct plan *fresh)
{
    /* Exempt users may hold the device already, and must not be refused even for a moment. */
    AUTO(plan_free) struct plan exemptions = plan_closed(fresh);
    int error = install_programs(gate, &exemptions);

    if (!error)
        error = change_policy(gate, fresh);
    if (!error)
        return change_settle(gate, 0);
    if (remove_if_unused(gate) == -EBUSY)
        close_gate(gate);
    return error;
}

static int upgrade(struct gate *gate, const struct plan *fresh)
{
    AUTO(plan_free) struct plan restored = {0};
    int error = install_programs(gate, &gate->plan);

    if (!error)
        error = change_policy(gate, fresh);
    if (plan_has_job(&gate->plan, SELF_TEST_JOB) &&
        plan_without_job(&gate->plan, SELF_TEST_JOB, &restored) == 0)
        change_kernel(gate, &restored);
    return change_settle(gate, error);
}

int gate_load(struct gate *gate, const struct plan *fresh)
{
    /* A first `load` clears RUN_DIRECTORY, where a gate that was lost may have left records. */
    jobs_finish_stored(gate);
    return gate->state ? upgrade(gate, fresh) : load_first(gate, fresh);
}

int gate_unload(bool force)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_lock(&gate);

    if (error)
        return error;
    error = gate_attach_pinned(&gate);
    if (!error || error == -ENOENT)
        error = remove_if_unused(&gate);
    if (error != -EBUSY || !gate_has_programs())
        return error;

    report_holders(&gate);
    if (!force)
        return failure(-EBUSY,
                       "not unloaded: without the gate, these descriptors would reach every "
                       "register. "
                       "Close them, or use --force to refuse them everything");
    error = close_gate(&gate);
    if (!error)
        notice("the gate is closed, and stays in the kernel to refuse these descriptors; "
               "`msrgate unload` removes it once they are gone");
    return error;
}

int gate_hotplug(const struct cpuset *cpus)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_lock(&gate);

    if (!error)
        error = gate_attach_pinned(&gate);
    if (error)
        return error == -ENOENT ? 0 : error;
    if (gate.state->closing || !msr_driver_is_loaded())
        return 0;
    /* A CPU's registers may have been reset while it was offline. */
    AUTO(plan_free) struct plan next = plan_without_kept(&gate.plan, cpus);

    error = gate_follow_driver(&gate);
    perf_regain_room(&next, cpus);
    return change_settle(&gate, error ? error : change_plan(&gate, &next));
}
