#include "tools/change/lifecycle.h"

#include "compile/derive.h"
#include "gate/perf/room.h"
#include "tools/change/change.h"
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

/* Grants nothing from here on, to descriptors old or new. */
static int close_gate(struct gate *gate)
{
    AUTO(plan_free) struct plan closed = plan_closed(&gate->plan);

    gate->state->closing = 1;
    return change_settle(gate, change_plan(gate, &closed));
}

/* Returns -EBUSY, without a message, if a confined descriptor is open. */
static int remove_if_unused(struct gate *gate)
{
    int error = gate_has_programs() ? gate_retire_if_unused(gate) : 0;

    if (error)
        return error;
    plan_free(&gate->plan);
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
    return gate->state ? upgrade(gate, fresh) : load_first(gate, fresh);
}

int gate_apply(struct gate *gate, const struct plan *fresh)
{
    return change_settle(gate, change_policy(gate, fresh));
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
