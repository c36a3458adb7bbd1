#include "gate/maps.h"

#include "gate/internal.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <stdlib.h>

int table_read(const struct gate *gate, enum gate_map map, struct table *table)
{
    LIBBPF_OPTS(bpf_map_batch_opts, options, .elem_flags = map == MAP_USERS ? BPF_F_LOCK : 0);
    struct bpf_map_info info = {0};
    uint32_t size = sizeof(info);
    uint32_t next_bucket;

    if (bpf_obj_get_info_by_fd(gate->maps[map], &info, &size))
        return system_failure("cannot inspect a map of the gate");
    uint32_t count = info.max_entries;
    table->keys = xcalloc(count, info.key_size);
    table->values = xcalloc(count, info.value_size);
    /* ENOENT says that the batch reached the end of the map. */
    if (bpf_map_lookup_batch(gate->maps[map], NULL, &next_bucket, table->keys, table->values,
                             &count, &options) &&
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

int gate_read_upkeep(const struct gate *gate, struct upkeep *upkeep)
{
    const uint32_t key = 0;

    *upkeep = (struct upkeep){0};
    if (gate->state->layout == 2)
        return 0;
    AUTO_CLOSE int map = bpf_obj_get(PINS_IN_FORCE "/" UPKEEP_PIN);

    if (map < 0 || bpf_map_lookup_elem(map, &key, upkeep))
        return system_failure("cannot read the map " UPKEEP_PIN);
    return 0;
}

int gate_log_id(const struct gate *gate, uint32_t *id)
{
    struct bpf_map_info log = {0};
    uint32_t size = sizeof(log);

    if (bpf_obj_get_info_by_fd(gate->maps[MAP_LOG], &log, &size))
        return system_failure("cannot inspect the log");
    *id = log.id;
    return 0;
}

static uint32_t bank_in_force(const struct gate *gate)
{
    return gate->generation & 1;
}

int gate_read_monitors(const struct gate *gate, struct monitor_bank *bank)
{
    const uint32_t key = bank_in_force(gate);

    if (bpf_map_lookup_elem(gate->maps[MAP_MONITORS], &key, bank))
        return system_failure("cannot read the monitors");
    return 0;
}

int gate_switch_monitor(const struct gate *gate, const struct plan_monitor *monitor, bool enabled)
{
    const uint32_t key = bank_in_force(gate);
    struct monitor_bank bank;
    int error = gate_read_monitors(gate, &bank);

    if (error)
        return error;
    /* The kernel overwrites the array of monitors in place. Only one byte differs, so no hook can
     * see half of the change. */
    bank.units[monitor - gate->plan.monitors].disabled = !enabled;
    if (bpf_map_update_elem(gate->maps[MAP_MONITORS], &key, &bank, BPF_EXIST))
        return system_failure("cannot change the monitor %s", monitor->name);
    return 0;
}
