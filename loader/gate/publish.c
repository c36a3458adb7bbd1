/* Putting a finished plan in force. One map write does it, and the steps that can fail come first.
 */
#include "gate/internal.h"

#include "bpf/ruleset_cache.h"
#include "gate/live.h"
#include "gate/on_demand.h"
#include "gate/policy_map.h"
#include "gate/restated.h"
#include "gate/users.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <bpf/bpf.h>

/* A hook looks up the policy once, and takes the monitors from the bank that the policy's
 * generation names. The new monitors therefore go into the idle bank first, where no hook looks.
 * Then one map write changes rules and monitors together. That write returns only when no hook can
 * still be using the old policy, which also makes the old bank idle. */
static int swap_policy(const struct gate *gate, const struct plan *plan, const struct image *image)
{
    const uint32_t generation = image->cells[0].header.generation;
    AUTO_CLOSE int map = policy_map_create(plan, image, gate->state->layout);
    const uint32_t idle_bank = generation & 1, only_slot = 0;
    struct monitor_bank bank = {0};

    if (map < 0)
        return map;
    for (size_t i = 0; i < plan->monitor_count; i++)
        bank.units[i] = plan->monitors[i].unit;
    /* See try_cached_rule in bpf/access.h. After a failure the copy stays void, which only slows
     * the hooks down, until the next command fills it in. */
    __atomic_store_n(&gate->state->header_generation, 0, __ATOMIC_SEQ_CST);
    if (bpf_map_update_elem(gate->maps[MAP_MONITORS], &idle_bank, &bank, BPF_ANY) ||
        bpf_map_update_elem(gate->maps[MAP_POLICY], &only_slot, &map, BPF_ANY))
        return system_failure("the policy in force stays: cannot publish the new one");
    state_copy_header(gate->state, &image->cells[0].header);
    return 0;
}

int gate_check_generations(const struct gate *gate, uint32_t needed)
{
    /* Past this, what a descriptor remembers or a monitor's id could pass for a new one. */
    if (gate->generation + needed > MAX_GENERATION / 2)
        return failure(-EOVERFLOW, "too many policy changes; unload and load again");
    return 0;
}

static int provide_maps(const struct gate *gate, const struct plan *plan, const struct image *image)
{
    const bool audits = image->cells[0].header.monitor_count & AUDIT_WRITES;
    const bool needs_tallies = plan->monitor_count && !gate_keeps_tallies_with_users(gate);

    /* A first `load` has granted nothing yet, and publishes again when it has pinned its programs.
     */
    if (access(PINS_IN_FORCE, F_OK))
        return 0;

    int error = audits ? on_demand_provide(gate, AUDIT_SEQUENCES) : 0;

    return error || !needs_tallies ? error : on_demand_provide(gate, TALLIES);
}

int gate_publish(struct gate *gate, struct plan *plan, const struct image *image)
{
    int error = provide_maps(gate, plan, image) ?: gate_wake_for(gate, plan) ?: swap_policy(gate, plan, image);

    if (error)
        return error;
    gate->generation = image->cells[0].header.generation;
    plan_free(&gate->plan);
    gate->plan = *plan;
    *plan = (struct plan){0};
    restated_remove();
    error = live_update(&gate->plan);
    /* Only a first `load` needs the file: udev and users learn from it that there is a gate. */
    return access(PINS_IN_FORCE, F_OK) ? error : 0;
}
