/* The maps that are made when they are first needed. Even an empty hash map takes hundreds of KiB
 * on a large machine, and many machines have no jobs, no monitors or no `audit: writes`.
 *
 * Once made, such a map stays in its pinned slot until `unload`. Layouts 3 and 4 have no slots, and
 * pin the first two maps themselves. */
#pragma once

#include "gate/gate.h"

enum on_demand {
    JOB_NAMES,
    AUDIT_SEQUENCES,
    TALLIES,
    ON_DEMAND_COUNT,
};

/* Returns a descriptor, or a negative errno without a message: -ENOENT if there is no such map. */
int on_demand_open(enum on_demand which);
/* Makes the map if the gate's slot for it is empty. Needs the gate's lock. */
int on_demand_provide(const struct gate *gate, enum on_demand which);

/* The maps of a gate that has no slots, on their way into those of new programs. */
struct old_maps {
    int maps[ON_DEMAND_COUNT];
    size_t count;
};

struct bpf_object;
/* The first comes before the programs are loaded, and the second after. */
int old_maps_open(struct old_maps *old_maps, const struct bpf_object *programs);
int old_maps_hand_on(const struct old_maps *old_maps, const struct bpf_object *programs);
void old_maps_close(struct old_maps *old_maps);
