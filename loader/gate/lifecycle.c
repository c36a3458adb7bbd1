#include "gate/lifecycle.h"

#include "gate/internal.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#define MODPROBE "/sbin/modprobe"

static int load_driver(void)
{
    char *const arguments[] = {MODPROBE, "msr", NULL};
    pid_t child;

    if (driver_instance())
        return 0;
    errno = posix_spawn(&child, MODPROBE, NULL, NULL, arguments, environ);
    if (errno || waitpid(child, NULL, 0) < 0)
        return system_failure("cannot load the msr module with %s", MODPROBE);
    return driver_instance() ? 0 : failure(-ENODEV, "cannot load the msr module");
}

int gate_prepare(struct gate *gate)
{
    int error = gate_lock(gate);

    if (error)
        return error;
    error = gate_attach_pinned(gate);
    return error && error != -ENOENT ? error : load_driver();
}

static void copy_exemptions(struct plan *plan, const struct plan *from)
{
    for (size_t i = 0; i < from->binding_count; i++) {
        if (from->bindings[i].kind == SUBJECT_EXEMPT)
            plan_add_exempt(plan, from->bindings[i].id);
    }
}

/* One rename puts the new set in force, and the old one, if any, in transit. */
static int install_programs(struct gate *gate, bool upgrading)
{
    AUTO(calibration_close) struct calibration calibration = {0};
    AUTO(programs_close) struct gate_bpf *programs = NULL;
    int error = calibrate(&calibration);

    if (!error)
        error = programs_load(gate, !calibration.locked_down, &programs);
    if (error)
        return error;
    calibration_store(&calibration, gate->state);
    uint32_t was_closing = gate->state->closing;

    gate->state->closing = 0;
    error = attach_and_prove(gate, programs, &calibration);
    gate->state->closing = was_closing;
    if (!error)
        error = programs_pin_in_transit(programs);
    if (error)
        return error;
    if (renameat2(AT_FDCWD, PINS_IN_TRANSIT, AT_FDCWD, PINS_IN_FORCE,
                  upgrading ? RENAME_EXCHANGE : 0))
        return system_failure("cannot put the gate's programs in force");
    return gate_settle_programs(gate);
}

/* Grants nothing from here on, to descriptors old or new. */
static int close_gate(struct gate *gate)
{
    struct plan closed = {0};

    copy_exemptions(&closed, &gate->plan);
    memcpy(closed.cpu_id, gate->plan.cpu_id, sizeof(closed.cpu_id));
    plan_free(&gate->plan);
    gate->plan = closed;
    gate->state->closing = 1;
    return gate_publish(gate);
}

/* Removes the programs if no confined descriptor is open; else -EBUSY, and nothing has changed. */
static int remove_if_unused(struct gate *gate)
{
    uint32_t was_closing = gate->state->closing;

    /* Opens are stopped only if there is a chance, so that a refused `unload` disturbs no one. */
    if (gate_count_records(gate, FILES))
        return -EBUSY;
    __atomic_store_n(&gate->state->closing, 1, __ATOMIC_SEQ_CST);
    if (gate_count_records(gate, FILES)) {
        gate->state->closing = was_closing;
        return -EBUSY;
    }
    int error = nodes_restore();
    if (!error && rename(PINS_IN_FORCE, PINS_IN_TRANSIT))
        error = system_failure("cannot remove %s", PINS_IN_FORCE);
    return error ? error : pins_remove_all();
}

static void undo_first_load(struct gate *gate)
{
    if (access(PINS_IN_FORCE, F_OK))
        pins_remove_all();
    else if (remove_if_unused(gate) == -EBUSY)
        close_gate(gate);
}

int gate_load(struct gate *gate, struct plan *plan)
{
    bool upgrading = gate->state;
    uint32_t first_generation = gate->generation;
    int error = upgrading ? 0 : pins_remove_all();

    if (!upgrading)
        copy_exemptions(&gate->plan, plan);
    if (!error)
        error = pins_mount();
    if (!error)
        error = install_programs(gate, upgrading);
    if (!error)
        error = gate_apply(gate, plan);
    if (error && !upgrading) {
        undo_first_load(gate);
    } else if (error) {
        pins_remove_transit();
        /* Takes back the self-test's grant. */
        if (gate->generation != first_generation)
            publish_to_kernel(gate);
    }
    return error;
}

int gate_unload(bool force)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_lock(&gate);

    if (error)
        return error;
    error = gate_attach_pinned(&gate);
    if (error == -ENOENT) {
        error = nodes_restore();
        return error ? error : pins_remove_all();
    }
    if (!error)
        error = remove_if_unused(&gate);
    if (error != -EBUSY)
        return error;

    report_holders(&gate);
    if (!force)
        return failure(-EBUSY, "not unloaded: that would free these descriptors of the policy. "
                               "Close them, or use --force to refuse them everything");
    error = close_gate(&gate);
    if (!error)
        notice("the gate is closed, and stays in the kernel to refuse these descriptors; "
               "`msrgate unload` removes it once they are gone");
    return error;
}

static int recalibrate(const struct gate *gate)
{
    AUTO(calibration_close) struct calibration calibration = {0};
    int error = calibrate(&calibration);

    if (!error)
        calibration_store(&calibration, gate->state);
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
    if (gate.state->closing || !driver_instance())
        return 0;
    if (gate.state->driver != driver_instance())
        error = recalibrate(&gate);
    /* A CPU's registers may have been reset while it was offline. */
    plan_forget_kept(&gate.plan, cpus);
    return error ? error : gate_publish(&gate);
}
