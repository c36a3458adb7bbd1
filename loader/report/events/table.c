#include "report/events/table.h"

#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <stdlib.h>

int table_read(int map, uint64_t flags, struct table *table)
{
    LIBBPF_OPTS(bpf_map_batch_opts, options, .elem_flags = flags);
    struct bpf_map_info info = {0};
    uint32_t size = sizeof(info);
    uint32_t next_bucket;

    if (bpf_obj_get_info_by_fd(map, &info, &size))
        return system_failure("cannot inspect a map of the gate");
    uint32_t count = info.max_entries;
    table->keys = xcalloc(count, info.key_size);
    table->values = xcalloc(count, info.value_size);
    /* ENOENT says that the batch reached the end of the map. */
    if (bpf_map_lookup_batch(map, NULL, &next_bucket, table->keys, table->values, &count,
                             &options) &&
        errno != ENOENT)
        return system_failure("cannot read the map %s", info.name);
    table->count = count;
    return 0;
}

void table_free(struct table *table)
{
    free(table->keys);
    free(table->values);
}
