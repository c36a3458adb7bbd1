/* Finding the running gate. */
#include "gate/internal.h"

#include "compile/derive.h"
#include "gate/hidden_gate.h"
#include "gate/live.h"
#include "gate/maps.h"
#include "gate/mounts.h"
#include "gate/perf/room.h"
#include "gate/policy_map.h"
#include "gate/restated.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Outside RUN_DIRECTORY, which `unload` removes while it holds the lock. */
#define LOCK_PATH RUN_DIRECTORY ".lock"

const char *const map_names[MAP_COUNT] = {
    [MAP_STATE] = "state",       [MAP_POLICY] = "policy", [MAP_MONITORS] = "monitors",
    [MAP_USERS] = "users",       [MAP_CPUS] = "cpus",     [MAP_LOG] = "events",
    [MAP_DOORBELL] = "doorbell",
};

bool gate_is_loaded(void)
{
    return access(LIVE_PLAN_PATH, F_OK) == 0;
}

/* The lock file can be deleted, and a container that is given RUN_DIRECTORY has its own. But
 * whoever reaches the pins reaches this directory. */
int gate_lock_pins(struct gate *gate)
{
    close_descriptor(&gate->pins_lock);
    gate->pins_lock = open(PIN_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (gate->pins_lock < 0 ? errno != ENOENT : flock(gate->pins_lock, LOCK_EX))
        return system_failure("cannot lock %s", PIN_ROOT);
    return 0;
}

int gate_lock(struct gate *gate)
{
    struct cpuset possible;

    if (geteuid() != 0)
        return failure(-EPERM, "this command needs root");
    gate->has_descriptors = true;
    gate->pins_lock = -1;
    for (size_t i = 0; i < MAP_COUNT; i++)
        gate->maps[i] = -1;
    /* The modes of the gate's files are not the caller's choice. */
    umask(022);
    /* For reading only, which also works where /run is read-only. */
    gate->lock = open(LOCK_PATH, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (gate->lock < 0 || flock(gate->lock, LOCK_EX))
        return system_failure("cannot lock %s", LOCK_PATH);
    int error = mounts_recover() ?: gate_lock_pins(gate) ?: cpuset_read("possible", &possible);
    if (!error)
        gate->cpu_count = cpuset_limit(&possible);
    return error;
}

static int open_map(struct gate *gate, enum gate_map map)
{
    gate->maps[map] = pin_open(map_names[map]);
    if (gate->maps[map] < 0)
        return system_failure("cannot open " PINS_IN_FORCE "/%s", map_names[map]);
    return 0;
}

/* The release of layout 2 kept each generation's plan in a file, and a closed gate could do without
 * one. */
static int read_layout2_plan(const struct gate *gate, struct plan *plan)
{
    AUTO_FREE char *path = xasprintf(RUN_DIRECTORY "/plan.%u", gate->generation);
    int error = plan_load(path, plan);

    if (error != -ENOENT)
        return error;
    return gate->state->closing ? 0 : failure(-EINVAL, "%s is missing", path);
}

static int read_plan_in_force(struct gate *gate)
{
    const uint32_t first = 0;
    AUTO(plan_free) struct plan stored = {0};
    struct monitor_bank bank;
    union cell header;
    uint32_t id;

    if (bpf_map_lookup_elem(gate->maps[MAP_POLICY], &first, &id))
        return system_failure("cannot find the policy in force");
    AUTO_CLOSE int cells = bpf_map_get_fd_by_id(id);
    if (cells < 0 || bpf_map_lookup_elem(cells, &first, &header))
        return system_failure("cannot read the policy in force");
    gate->generation = header.header.generation;
    if (!gate->state->header_generation)
        state_copy_header(gate->state, &header.header);

    int error = policy_map_read_plan(cells, &stored);
    const bool is_in_map = error != -ENODATA;

    if (!is_in_map)
        error = read_layout2_plan(gate, &stored);
    if (error)
        return error;
    restated_read(gate, &stored);
    /* The last command may have been killed, or have found no room, before it wrote the copy. */
    if (is_in_map)
        live_update(&stored);

    /* `monitor disable` changes the kernel's bank, and not the stored plan. */
    error = gate_read_monitors(gate, &bank);
    if (!error)
        gate->plan = plan_with_switches(&stored, &bank);
    return error;
}

int gate_settle_programs(const struct gate *gate)
{
    char set[16] = "";

    if (readlink(PINS_IN_FORCE "/" SET_NUMBER_LINK, set, sizeof(set) - 1) < 0)
        return system_failure("cannot tell which programs are in force");
    gate->state->counting_set = (uint32_t)strtoul(set, NULL, 10);
    return pins_remove_transit() ?: state_adopt_layout(gate);
}

/* To take a hidden gate for none would report a grant as ended, or remove a live gate's files. */
static int confirm_no_gate(void)
{
    int hidden = find_hidden_gate();

    if (hidden == -EXDEV)
        return failure(hidden, GATE_IS_HIDDEN "; " GATE_IS_HIDDEN_ADVICE);
    if (hidden)
        report_errno(hidden, "no gate is in sight, but cannot ask the kernel whether one runs");
    return hidden ?: -ENOENT;
}

static int attach(struct gate *gate)
{
    if (access(PINS_IN_FORCE, F_OK))
        return errno == ENOENT ? confirm_no_gate()
                               : system_failure("cannot reach %s", PINS_IN_FORCE);

    int error = open_map(gate, MAP_STATE);
    if (!error)
        error = state_map(gate);
    for (enum gate_map map = MAP_STATE + 1; map < MAP_COUNT && !error; map++)
        error = open_map(gate, map);
    if (!error)
        error = read_plan_in_force(gate);
    /* A `load` may have been killed halfway. */
    if (!error)
        error = gate_settle_programs(gate);
    /* A gate with a part missing must not pass for no gate. */
    return error == -ENOENT ? -EINVAL : error;
}

int gate_attach_pinned(struct gate *gate)
{
    int error = attach(gate);

    /* A killed command may have left the watchdog paused, or CPUs reserved, for no grant. */
    if (!error || error == -ENOENT)
        perf_give_back(&gate->plan);
    return error;
}

int gate_open(struct gate *gate)
{
    int error = gate_lock(gate);

    if (!error)
        error = gate_attach_pinned(gate);
    if (error == -ENOENT)
        notice("no gate is loaded; see `msrgate load --help`");
    return error;
}

void gate_unlock(struct gate *gate)
{
    if (!gate->has_descriptors)
        return;
    if (gate->pins_lock >= 0)
        gate_rest(gate);
    close_descriptor(&gate->pins_lock);
    close_descriptor(&gate->lock);
    gate->lock = gate->pins_lock = -1;
}

void gate_close(struct gate *gate)
{
    gate_unlock(gate);
    for (size_t i = 0; i < MAP_COUNT && gate->has_descriptors; i++)
        close_descriptor(&gate->maps[i]);
    if (gate->state)
        munmap(gate->state, gate->state_size);
    plan_free(&gate->plan);
    *gate = (struct gate){0};
}
