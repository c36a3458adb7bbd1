#include "gate/users.h"

#include "gate/maps.h"
#include "gate/on_demand.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <bpf/bpf.h>

bool gate_keeps_tallies_with_users(const struct gate *gate)
{
    struct bpf_map_info info = {0};

    bpf_obj_get_info_by_fd(gate->maps[MAP_USERS], &info, &(uint32_t){sizeof(info)});
    return info.value_size == sizeof(struct user_with_tallies);
}

/* A user may have none, and so may the whole gate. */
int gate_add_tallies(struct known_user *users, size_t count)
{
    AUTO_CLOSE int map = on_demand_open(TALLIES);

    for (size_t i = 0; i < count && map != -ENOENT; i++) {
        if (map < 0 ||
            (bpf_map_lookup_elem(map, &users[i].uid, &users[i].tallies) && errno != ENOENT))
            return system_failure("cannot read the monitors' counts");
    }
    return 0;
}

int gate_read_users(const struct gate *gate, struct known_user **users, size_t *count)
{
    AUTO(table_free) struct table table = {0};
    int error = table_read(gate, MAP_USERS, &table);

    if (error)
        return error;

    const uint32_t *uids = table.keys;
    const struct user_record *records = table.values;
    const struct user_with_tallies *old = table.values;
    const bool is_old = gate_keeps_tallies_with_users(gate);

    *users = xcalloc(table.count, sizeof(**users));
    *count = table.count;
    for (size_t i = 0; i < table.count; i++)
        (*users)[i] = is_old ? (struct known_user){uids[i], old[i].record, old[i].tallies}
                             : (struct known_user){.uid = uids[i], .record = records[i]};
    qsort(*users, *count, sizeof(**users), by_leading_u32);
    return 0;
}
