#include "gate/policy_map.h"

#include "bpf/state.h"
#include "gate/plan_file.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <string.h>
#include <zlib.h>

#define TRAILER_MAGIC "has plan"
#define PLAN_IN_FORCE "the plan in force"

/* The map's last cell. No cell of an image ends in four bytes other than zero, so none can be taken
 * for this one. */
struct trailer {
    uint64_t plan_at; /* a cell's index */
    uint64_t plan_size;
    uint64_t packed_size; /* by zlib; 0 if the plan is stored as it is, as before layout 5 */
    uint64_t spare;
    char magic[sizeof(TRAILER_MAGIC) - 1];
};
PINNED_SIZE(struct trailer, sizeof(union cell));

static int write_cells(int map, size_t first, const void *cells, size_t cell_count)
{
    uint32_t count = (uint32_t)cell_count;
    AUTO_FREE uint32_t *indexes = xcalloc(count, sizeof(*indexes));

    for (uint32_t i = 0; i < count; i++)
        indexes[i] = (uint32_t)first + i;
    return bpf_map_update_batch(map, indexes, cells, &count, NULL);
}

/* The cells that follow the image: the plan, and then the trailer. */
static union cell *cells_of_plan(const struct plan *plan, size_t plan_at, bool pack, size_t *count)
{
    size_t size = 0;
    AUTO_FREE char *content = plan_format(plan, &size);
    struct trailer trailer = {.plan_at = plan_at, .plan_size = size};
    uLongf room = compressBound(size);
    union cell *cells = xcalloc(room / sizeof(*cells) + 2, sizeof(*cells));

    if (pack && compress2((Bytef *)cells, &room, (Bytef *)content, size, Z_BEST_SPEED) == Z_OK)
        size = trailer.packed_size = room;
    else
        memcpy(cells, content, size);
    *count = (size + sizeof(union cell) - 1) / sizeof(union cell) + 1;
    memcpy(trailer.magic, TRAILER_MAGIC, sizeof(trailer.magic));
    memcpy(&cells[*count - 1], &trailer, sizeof(trailer));
    return cells;
}

int policy_map_create(const struct plan *plan, const struct image *image, uint32_t layout)
{
    const struct bpf_map_create_opts options = {.sz = sizeof(options),
                                                .map_flags = POLICY_MAP_FLAGS};
    size_t count = 0;
    AUTO_FREE union cell *cells =
        cells_of_plan(plan, image->count, layout >= FIRST_PACKING_LAYOUT, &count);
    int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "msrgate_rules", sizeof(uint32_t),
                             sizeof(union cell), (uint32_t)(image->count + count), &options);

    if (map >= 0 && !write_cells(map, 0, image->cells, image->count) &&
        !write_cells(map, image->count, cells, count) && !bpf_map_freeze(map))
        return map;
    int error = system_failure("the policy in force stays: cannot make a map for the new one");

    close_descriptor(&map);
    return error;
}

static int parse_packed(const char *packed, const struct trailer *trailer, struct plan *plan)
{
    uLongf size = trailer->plan_size;
    AUTO_FREE char *content = xcalloc(size, 1);

    if (uncompress((Bytef *)content, &size, (const Bytef *)packed, trailer->packed_size) != Z_OK)
        return failure(-EINVAL, "cannot unpack " PLAN_IN_FORCE);
    return plan_parse(PLAN_IN_FORCE, content, size, plan);
}

int policy_map_read_plan(int map, struct plan *plan)
{
    struct bpf_map_info info = {0};
    uint32_t info_size = sizeof(info);
    struct trailer trailer;

    if (bpf_obj_get_info_by_fd(map, &info, &info_size) ||
        bpf_map_lookup_elem(map, &(uint32_t){info.max_entries - 1}, &trailer))
        return system_failure("cannot read " PLAN_IN_FORCE);
    if (memcmp(trailer.magic, TRAILER_MAGIC, sizeof(trailer.magic)) != 0)
        return -ENODATA;
    /* A batch begins after the index that it is given. */
    uint32_t before = (uint32_t)trailer.plan_at - 1, last = 0;
    uint32_t count = info.max_entries - 1 - (uint32_t)trailer.plan_at;
    AUTO_FREE uint32_t *indexes = xcalloc(count, sizeof(*indexes));
    AUTO_FREE char *content = xcalloc(count, sizeof(union cell));

    if (bpf_map_lookup_batch(map, &before, &last, indexes, content, &count, NULL))
        return system_failure("cannot read " PLAN_IN_FORCE);
    return trailer.packed_size ? parse_packed(content, &trailer, plan)
                               : plan_parse(PLAN_IN_FORCE, content, trailer.plan_size, plan);
}
