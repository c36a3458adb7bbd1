/* Putting a finished plan in force. One map write does it, and the steps that can fail come first.
 */
#include "gate/internal.h"

#include "bpf/ruleset_cache.h"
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

/* A hook looks up the policy once, and takes the monitors from the bank that the policy's
 * generation names. The new monitors therefore go into the idle bank first, where no hook looks.
 * Then one map write changes rules and monitors together. That write returns only when no hook can
 * still be using the old policy, which also makes the old bank idle. */
static int swap_policy(const struct gate *gate, const struct plan *plan, const struct image *image)
{
    const uint32_t generation = image->cells[0].header.generation;
    const struct bpf_map_create_opts options = {.sz = sizeof(options),
                                                .map_flags = POLICY_MAP_FLAGS};
    AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "msrgate_rules", sizeof(uint32_t),
                                        sizeof(union cell), (uint32_t)image->count, &options);
    const uint32_t idle_bank = generation & 1, only_slot = 0;
    struct monitor_bank bank = {0};

    if (map < 0 || fill_policy_map(map, image))
        return system_failure("the policy in force stays: cannot make a map for the new one");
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

static int save_plans(const struct plan *plan, uint32_t generation)
{
    AUTO_FREE char *path = plan_path(generation);
    struct plan public_part = *plan;

    /* Kept values are the contents of registers, which not everyone may read. */
    public_part.kept_count = 0;
    int error = plan_save(plan, path, 0600);
    return error ? error : plan_save_live(&public_part, NEXT_LIVE_PLAN_PATH);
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

int gate_next_generation(const struct gate *gate, uint32_t *generation)
{
    /* Past this, what a descriptor remembers or a monitor's id could pass for a new one. */
    if (gate->generation >= MAX_GENERATION / 2)
        return failure(-EOVERFLOW, "too many policy changes; unload and load again");
    *generation = gate->generation + 1;
    return 0;
}

int gate_publish(struct gate *gate, struct plan *plan, const struct image *image)
{
    const uint32_t generation = image->cells[0].header.generation;
    /* A full disk must not keep the gate from closing, and a closed gate can do without files. */
    const bool needs_files = !gate->state->closing || plan->rule_count;
    int unsaved = save_plans(plan, generation);
    int error = unsaved && needs_files ? unsaved : swap_policy(gate, plan, image);

    if (!error) {
        gate->generation = generation;
        plan_free(&gate->plan);
        gate->plan = *plan;
        *plan = (struct plan){0};
        if (unsaved)
            unlink(LIVE_PLAN_PATH);
        else if (rename(NEXT_LIVE_PLAN_PATH, LIVE_PLAN_PATH))
            error = system_failure("the policy is in force, but cannot replace %s", LIVE_PLAN_PATH);
    }
    remove_other_plans(gate->generation);
    return error;
}
