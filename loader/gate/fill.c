#include "gate/fill.h"

#include "gate/users.h"
#include "util/cleanup.h"

/* From half full on, each user is held to a share. */
static struct fill of_slots(const struct gate *gate, const char *name, enum table_name table)
{
    size_t used = gate_count_records(gate, table), size = TABLE_SIZE(gate->state->tables[table]);

    return (struct fill){name, used, size, used >= size / 2};
}

static bool nearly_all(size_t used, size_t capacity)
{
    return used >= capacity - capacity / 8;
}

static struct fill of_plan(const char *name, size_t used, size_t capacity)
{
    return (struct fill){name, used, capacity, nearly_all(used, capacity)};
}

/* Only records that cannot be reclaimed crowd the table. Layout 2 reclaims none. */
static struct fill of_users(const struct gate *gate, const struct known_user *users, size_t count)
{
    size_t lasting = 0;

    for (size_t i = 0; i < count; i++)
        lasting +=
            users[i].record.holds || users[i].record.locked_out_by || gate->state->layout == 2;
    return (struct fill){"users", count, MAX_USERS, nearly_all(lasting, MAX_USERS)};
}

int gate_read_fill(const struct gate *gate, struct fill fill[FILL_COUNT])
{
    AUTO_FREE struct known_user *users = NULL;
    size_t user_count = 0;
    const size_t entries = gate->state->log_entries;
    int error = gate_read_users(gate, &users, &user_count);

    if (error)
        return error;
    fill[0] = of_slots(gate, "descriptors", FILES);
    fill[1] = of_slots(gate, "processes", TASKS);
    fill[2] = of_slots(gate, "ioctls", IOCTLS);
    fill[3] = of_users(gate, users, user_count);
    /* An open makes room in the log, so only a full one is worth a word. */
    fill[4] = (struct fill){"log", entries, LOG_ENTRIES, entries >= LOG_ENTRIES};
    fill[5] = of_plan("rulesets", gate->plan.ruleset_count, MAX_RULESETS);
    fill[6] = of_plan("bindings", gate->plan.binding_count, MAX_BINDINGS);
    return 0;
}
