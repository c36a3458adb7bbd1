#include "gate/on_demand.h"

#include "gate/internal.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static const uint32_t only_slot = 0;

static const struct {
    const char *name, *slot;
    uint32_t value_size, entries;
} kinds[ON_DEMAND_COUNT] = {
    [JOB_NAMES] = {"jobs", JOBS_SLOT_PIN, sizeof(struct job_name), MAX_JOB_NUMBER},
    [AUDIT_SEQUENCES] = {"audit_sequences", AUDIT_SLOT_PIN, sizeof(uint64_t), MAX_USERS},
    [TALLIES] = {"tallies", TALLIES_SLOT_PIN, sizeof(struct tallies), MAX_USERS},
};

int on_demand_open(enum on_demand which)
{
    AUTO_CLOSE int slot = pin_open(kinds[which].slot);
    uint32_t id = 0;

    if (slot < 0)
        return slot == -ENOENT ? pin_open(kinds[which].name) : slot;
    return bpf_map_lookup_elem(slot, &only_slot, &id) ?: bpf_map_get_fd_by_id(id);
}

static int make_map(int slot, enum on_demand which)
{
    const struct bpf_map_create_opts options = {.sz = sizeof(options),
                                                .map_flags = BPF_F_NO_PREALLOC};
    AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_HASH, kinds[which].name, sizeof(uint32_t),
                                        kinds[which].value_size, kinds[which].entries, &options);

    return map < 0 ? map : bpf_map_update_elem(slot, &only_slot, &map, BPF_ANY);
}

int on_demand_provide(const struct gate *gate, enum on_demand which)
{
    if (gate->state->layout < FIRST_SLOT_LAYOUT)
        return 0;

    AUTO_CLOSE int slot = pin_open(kinds[which].slot);
    uint32_t id = 0;
    int error = slot < 0 ? slot : bpf_map_lookup_elem(slot, &only_slot, &id);

    if (slot >= 0 && error == -ENOENT)
        error = make_map(slot, which);
    if (error)
        return system_failure("the policy in force stays: cannot make the map %s",
                              kinds[which].name);
    return 0;
}

/* Each map is the pattern for its own slot. It has type information, and Linux 6.1 lets no such map
 * into a slot whose pattern has none. */
int old_maps_open(struct old_maps *old, const struct bpf_object *programs)
{
    while (old->count < ON_DEMAND_COUNT) {
        const size_t which = old->count++;
        const int map = old->maps[which] = pin_open(kinds[which].name);
        struct bpf_map *slot = bpf_object__find_map_by_name(programs, kinds[which].slot);

        if (map != -ENOENT && (map < 0 || bpf_map__set_inner_map_fd(slot, map)))
            return system_failure("cannot open the map %s", kinds[which].name);
    }
    return 0;
}

int old_maps_hand_on(const struct old_maps *old, const struct bpf_object *programs)
{
    for (size_t which = 0; which < old->count; which++) {
        const int slot = bpf_object__find_map_fd_by_name(programs, kinds[which].slot);

        if (old->maps[which] >= 0 &&
            bpf_map_update_elem(slot, &only_slot, &old->maps[which], BPF_ANY))
            return system_failure("cannot hand on the map %s", kinds[which].name);
    }
    return 0;
}

void old_maps_close(struct old_maps *old)
{
    while (old->count)
        close_descriptor(&old->maps[--old->count]);
}
