#include "gate/lifecycle.h"

#include "gate/features.h"
#include "gate/ftrace.h"
#include "gate/internal.h"
#include "gate/mounts.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <fcntl.h>
#include <spawn.h>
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
    return error && error != -ENOENT ? error : ftrace_check_on() ?: load_driver();
}

struct candidate {
    struct calibration calibration;
    struct gate_bpf *programs;
    bool upgrading;
};

int candidate_open(struct gate *gate, struct candidate **candidate)
{
    struct candidate *opened = *candidate = xcalloc(1, sizeof(*opened));

    opened->upgrading = gate->state;
    AUTO(features_free) struct features features = features_find();
    int error = features_require(&features);

    if (!error && !opened->upgrading)
        error = pins_remove_all();
    if (!error)
        error = mounts_make();
    if (!error && !opened->upgrading)
        error = gate_lock_pins(gate);
    if (!error)
        error = calibrate(&opened->calibration);
    if (!error)
        error = programs_load(gate, &features, &opened->calibration, &opened->programs);
    if (!error)
        calibration_store(&opened->calibration, gate->state);
    return error;
}

/* An upgrade must leave no moment at which an open descriptor is unchecked. So the new programs are
 * attached beside the old ones, and while both run, either can refuse an access. One rename then
 * exchanges the two sets of pins. A loader that is killed before the rename leaves the old set in
 * force, and one killed after it the new set. The next command removes the other. */
int candidate_install(struct gate *gate, struct candidate *candidate)
{
    uint32_t was_closing = gate->state->closing;

    /* The self-test has to open the device, also on a gate that `unload --force` closed. */
    gate->state->closing = 0;
    int error = attach_and_prove(candidate->programs, &candidate->calibration);

    gate->state->closing = was_closing;
    if (!error)
        error = ftrace_check_stays_on();
    if (!error)
        error = programs_pin_in_transit(candidate->programs) ?: pins_count_links();
    if (!error && renameat2(AT_FDCWD, PINS_IN_TRANSIT, AT_FDCWD, PINS_IN_FORCE,
                            candidate->upgrading ? RENAME_EXCHANGE : 0))
        error = system_failure("cannot put the gate's programs in force");
    return error ? error : gate_settle_programs(gate);
}

void candidate_close(struct candidate **candidate)
{
    if (!*candidate)
        return;
    programs_close(&(*candidate)->programs);
    calibration_close(&(*candidate)->calibration);
    /* After a failure, this removes the pins that were made. It waits for their programs to go, so
     * it must come after our own references to them are closed. */
    pins_remove_transit();
    free(*candidate);
    *candidate = NULL;
}

/* A descriptor that outlived the programs would reach every register, and a user may be opening
 * one right now. The hook records the descriptor first and then reads `closing`; we set `closing`
 * first and then count the records. So either the hook sees the flag and refuses the open, or we
 * see its record and give up. */
int gate_stop_if_unused(const struct gate *gate)
{
    uint32_t was_closing = gate->state->closing;

    /* This early count spares users a failed open when `unload` would be refused anyway. */
    if (gate_count_records(gate, FILES))
        return -EBUSY;
    __atomic_store_n(&gate->state->closing, 1, __ATOMIC_SEQ_CST);
    if (gate_count_records(gate, FILES)) {
        gate->state->closing = was_closing;
        return -EBUSY;
    }
    return 0;
}

int gate_retire(void)
{
    int error = nodes_restore();

    if (!error && rename(PINS_IN_FORCE, PINS_IN_TRANSIT))
        error = system_failure("cannot remove %s", PINS_IN_FORCE);
    return error;
}

int gate_remove_remains(void)
{
    int error = nodes_restore();

    return error ? error : pins_remove_all();
}

bool msr_driver_is_loaded(void)
{
    return driver_instance() != 0;
}

int gate_follow_driver(const struct gate *gate)
{
    AUTO(calibration_close) struct calibration calibration = {0};

    if (gate->state->driver == driver_instance())
        return 0;
    int error = calibrate(&calibration);

    if (!error)
        calibration_store(&calibration, gate->state);
    return error;
}
