/* Putting a plan in force. All that can fail comes before the one map write that does it. */
#include "gate/internal.h"

#include "bpf/query.h"
#include "compile/image.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <string.h>

#define NEXT_LIVE_PLAN_PATH LIVE_PLAN_PATH ".next"

static int fill_policy_map(int map, const struct image *image)
{
    uint32_t count = (uint32_t)image->count;
    AUTO_FREE uint32_t *indexes = xcalloc(count, sizeof(*indexes));

    for (uint32_t i = 0; i < count; i++)
        indexes[i] = i;
    return bpf_map_update_batch(map, indexes, image->cells, &count, NULL) || bpf_map_freeze(map);
}

static int swap_policy(const struct gate *gate, uint32_t generation)
{
    AUTO(image_free) struct image image = image_build(&gate->plan, gate->cpu_count, generation);
    const struct bpf_map_create_opts options = {.sz = sizeof(options),
                                                .map_flags = POLICY_MAP_FLAGS};
    AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "msrgate_rules", sizeof(uint32_t),
                                        sizeof(union cell), (uint32_t)image.count, &options);
    const uint32_t idle_bank = generation & 1, only_slot = 0;
    struct monitor_bank bank = {0};

    if (map < 0 || fill_policy_map(map, &image))
        return system_failure("the policy in force stays: cannot make a map for the new one");
    for (size_t i = 0; i < gate->plan.monitor_count; i++)
        bank.units[i] = gate->plan.monitors[i].unit;
    /* The shortcut rests while its header is void. The update of MAP_POLICY returns only when no
     * program can still see the old policy, or be reading the old header. */
    uint64_t former = __atomic_exchange_n(&gate->state->header_generation, 0, __ATOMIC_SEQ_CST);
    if (bpf_map_update_elem(gate->maps[MAP_MONITORS], &idle_bank, &bank, BPF_ANY) ||
        bpf_map_update_elem(gate->maps[MAP_POLICY], &only_slot, &map, BPF_ANY)) {
        gate->state->header_generation = former;
        return system_failure("the policy in force stays: cannot publish the new one");
    }
    state_set_header(gate->state, &image.cells[0].header);
    return 0;
}

/* Gives each new monitor an id that none has had, and a tally that no other uses. */
static void number_monitors(struct plan *plan, uint32_t generation)
{
    uint32_t used = 0;

    for (size_t i = 0; i < plan->monitor_count; i++) {
        if (plan->monitors[i].unit.id)
            used |= 1U << plan->monitors[i].unit.tally;
    }
    for (uint32_t i = 0; i < plan->monitor_count; i++) {
        struct monitor_unit *unit = &plan->monitors[i].unit;

        if (unit->id)
            continue;
        unit->id = generation * MAX_MONITORS + i;
        unit->tally = (uint32_t)__builtin_ctz(~used);
        used |= 1U << unit->tally;
    }
}

static int save_plans(const struct plan *plan, uint32_t generation)
{
    AUTO_FREE char *path = plan_path(generation);
    struct plan public_part = *plan;

    /* Kept values are the contents of registers, which not everyone may read. */
    public_part.kept_count = 0;
    int error = plan_save(plan, path, 0600);
    return error ? error : plan_save(&public_part, NEXT_LIVE_PLAN_PATH, 0644);
}

static void remove_other_plans(uint32_t generation)
{
    AUTO_FREE char *in_force = plan_path(generation);
    glob_t found;

    if (glob(RUN_DIRECTORY "/{plan,live}.*", GLOB_BRACE, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (strcmp(found.gl_pathv[i], in_force) != 0)
            unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}

int publish_to_kernel(struct gate *gate)
{
    uint32_t generation = gate->generation + 1;
    struct cpuset online;

    /* Past this, an old ticket or a monitor's id could pass for a new one. */
    if (generation > MAX_GENERATION / 2 || gate->plan.monitor_count > MAX_MONITORS)
        return failure(-EOVERFLOW, "too many policy changes or monitors; unload and load again");
    int error = cpuset_read("online", &online);
    if (error)
        return error;
    plan_read_kept(&gate->plan, &online);
    number_monitors(&gate->plan, generation);

    /* A full disk must not keep the gate from closing, and a closed gate can do without files. */
    int unsaved = save_plans(&gate->plan, generation);
    bool closes = gate->state->closing && !gate->plan.rule_count;
    error = unsaved && !closes ? unsaved : swap_policy(gate, generation);
    if (!error) {
        gate->generation = generation;
        if (unsaved)
            unlink(LIVE_PLAN_PATH);
        else if (rename(NEXT_LIVE_PLAN_PATH, LIVE_PLAN_PATH))
            error = system_failure("the policy is in force, but cannot replace %s", LIVE_PLAN_PATH);
    }
    remove_other_plans(gate->generation);
    return error;
}

static int match_nodes(const struct gate *gate)
{
    const struct cpuset all = cpuset_all();

    return gate->state->closing ? nodes_restore() : nodes_open(&gate->plan, &all);
}

int gate_publish(struct gate *gate)
{
    int error = publish_to_kernel(gate);

    return error ? error : match_nodes(gate);
}

static const char *arming_name(const struct plan *plan, const struct plan_monitor *monitor)
{
    return monitor->unit.after ? plan->monitors[monitor->unit.after - 1].name : "";
}

static void carry_monitor(const struct plan *plan, struct plan_monitor *monitor,
                          const struct plan *old)
{
    monitor->disabled_by_policy = monitor->unit.disabled;
    for (size_t i = 0; i < old->monitor_count; i++) {
        const struct plan_monitor *former = &old->monitors[i];
        struct monitor_unit carried = monitor->unit;

        carried.id = former->unit.id;
        carried.tally = former->unit.tally;
        carried.disabled = former->unit.disabled;
        carried.after = former->unit.after;
        if (strcmp(former->name, monitor->name) != 0 ||
            memcmp(&carried, &former->unit, sizeof(carried)) != 0 ||
            strcmp(arming_name(old, former), arming_name(plan, monitor)) != 0)
            continue;
        carried.after = monitor->unit.after;
        if (former->disabled_by_policy != monitor->disabled_by_policy)
            carried.disabled = monitor->disabled_by_policy;
        monitor->unit = carried;
    }
}

int gate_apply(struct gate *gate, struct plan *plan)
{
    struct plan old = gate->plan;
    uint32_t old_generation = gate->generation;
    int error = 0;

    for (size_t i = 0; i < old.binding_count && !error; i++) {
        if (old.bindings[i].job[0] && old.bindings[i].id != SELF_TEST_UID)
            error = plan_copy_binding(plan, &old, &old.bindings[i]);
    }
    for (size_t i = 0; i < plan->monitor_count; i++)
        carry_monitor(plan, &plan->monitors[i], &old);
    gate->plan = *plan;
    *plan = (struct plan){0};
    if (!error)
        error = publish_to_kernel(gate);
    if (gate->generation == old_generation) {
        plan_free(&gate->plan);
        gate->plan = old;
        return error;
    }
    plan_free(&old);
    gate->state->closing = 0;
    return error ? error : match_nodes(gate);
}
