/* While nobody is granted, the hooks on the paths that everybody takes are detached. record_open
 * stays, and refuses every confined open. tests/proofs/idle.pml is a model of this file. */
#include "gate/internal.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <string.h>

#define ATTACH_POLL_US 5000
#define ATTACH_POLLS 6000

static const char *const resting_programs[] = {
    "check_transfer", "check_ioctl_64", "check_ioctl_32", "record_close",     "grant_open_1",
    "grant_open_2",   "grant_open_3",   "record_exec",    "end_loan",         "note_clone",
    "forget_task",    "check_attach",   "note_received",  "note_userfaultfd", "note_socket",
};

bool program_rests(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(resting_programs); i++) {
        if (strcmp(resting_programs[i], name) == 0)
            return true;
    }
    return false;
}

bool gate_is_idle(const struct gate *gate)
{
    return gate->state && gate->state->rest == ASLEEP;
}

static void set_rest(const struct gate *gate, enum rest rest)
{
    __atomic_store_n(&gate->state->rest, rest, __ATOMIC_SEQ_CST);
}

/* As in gate_stop_if_unused: either record_open sees that the gate is not awake, or we see its
 * record. */
static bool fall_asleep(const struct gate *gate)
{
    if (gate_count_records(gate, FILES)) {
        set_rest(gate, AWAKE);
        return false;
    }
    if (!gate->state->all_recorded && has_unrecorded_holder())
        return false;
    gate->state->all_recorded = true;
    set_rest(gate, DOZING);

    const bool unused = gate_count_records(gate, FILES) == 0;

    set_rest(gate, unused ? ASLEEP : AWAKE);
    return unused;
}

void gate_rest(const struct gate *gate)
{
    /* The plan can be empty because it could not be read, so the kernel's word counts too. */
    if (!gate->state || gate->state->layout < FIRST_IDLE_LAYOUT || gate->plan.grant_count ||
        !gate->state->header_generation || gate->state->header.binding_count ||
        access(PINS_IN_FORCE, F_OK) || !(gate_is_idle(gate) || fall_asleep(gate)))
        return;
    /* check_registers stays, and would take a task's old note for that of its next ioctl. */
    if (access(PINS_IN_FORCE "/link_check_transfer", F_OK) == 0 && gate_forget_processes(gate))
        return;
    for (size_t i = 0; i < COUNT_OF(resting_programs); i++) {
        AUTO_FREE char *link = xasprintf(PINS_IN_FORCE "/link_%s", resting_programs[i]);

        unlink(link);
    }
}

/* The kernel ends a link a while after its pin has gone, and answers EBUSY until then. */
static int attach_when_free(int program)
{
    int link = bpf_raw_tracepoint_open(NULL, program);

    for (unsigned polls = 0; link == -EBUSY && polls < ATTACH_POLLS; polls++) {
        usleep(ATTACH_POLL_US);
        link = bpf_raw_tracepoint_open(NULL, program);
    }
    return link;
}

static int attach_again(const char *name)
{
    AUTO_FREE char *pin = xasprintf(PINS_IN_FORCE "/link_%s", name);
    AUTO_FREE char *source = xasprintf(PINS_IN_FORCE "/" PROGRAM_PREFIX "%s", name);

    if (access(pin, F_OK) == 0)
        return 0;

    AUTO_CLOSE int program = bpf_obj_get(source);

    /* Not every kernel has every hook. The count of links finds a program that was lost. */
    if (program == -ENOENT)
        return 0;

    AUTO_CLOSE int link = program < 0 ? program : attach_when_free(program);

    return link < 0 || bpf_obj_pin(link, pin) ? system_failure("cannot attach %s", name) : 0;
}

/* A write to this map returns only when every program that was running has ended. */
static int wait_for_running_hooks(const struct gate *gate)
{
    const uint32_t only_slot = 0;
    uint32_t id = 0;

    bpf_map_lookup_elem(gate->maps[MAP_POLICY], &only_slot, &id);

    AUTO_CLOSE int policy = bpf_map_get_fd_by_id(id);

    if (policy < 0 || bpf_map_update_elem(gate->maps[MAP_POLICY], &only_slot, &policy, BPF_ANY))
        return system_failure("cannot wake the gate");
    return 0;
}

/* A process may have started a thread unseen, so all that is known of processes is dropped. Nothing
 * new is recorded until the gate is awake, and by then every hook runs. */
static int bring_hooks_back(const struct gate *gate)
{
    int error = 0;

    for (size_t i = 0; i < COUNT_OF(resting_programs) && !error; i++)
        error = attach_again(resting_programs[i]);
    if (!error && pins_lack_a_link())
        error = failure(-EINVAL, "a program's pin is gone from " PINS_IN_FORCE
                                 "; run `msrgate unload`, and load the gate again");
    return error ?: wait_for_running_hooks(gate) ?: gate_forget_processes(gate);
}

int gate_wake_for(const struct gate *gate, const struct plan *next)
{
    /* An exempt user's descriptors have no record, and the next plan may confine them. */
    if (gate->state->layout < FIRST_IDLE_LAYOUT || !(next->grant_count || gate->plan.exempt_count))
        return 0;
    if (gate->plan.exempt_count)
        gate->state->all_recorded = false;

    int error = gate_is_idle(gate) ? bring_hooks_back(gate) : 0;

    if (!error)
        set_rest(gate, AWAKE);
    return error;
}
