#include "report/events/monitors.h"

#include "report/events/table.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"
#include "util/suggest.h"

#include <bpf/bpf.h>
#include <string.h>

const struct plan_monitor *monitor_with_id(const struct plan *plan, uint32_t id)
{
    for (size_t i = 0; i < plan->monitor_count; i++) {
        if (plan->monitors[i].unit.id == id)
            return &plan->monitors[i];
    }
    return NULL;
}

const struct plan_monitor *monitor_named(const struct plan *plan, const char *name)
{
    struct suggestion suggestion = {.typo = name};

    for (size_t i = 0; i < plan->monitor_count; i++) {
        if (strcasecmp(plan->monitors[i].name, name) == 0)
            return &plan->monitors[i];
        suggestion_offer(&suggestion, plan->monitors[i].name);
    }
    AUTO_FREE char *hint = suggestion_hint(&suggestion);
    notice("the policy in force has no monitor named '%s'%s", name, hint);
    return NULL;
}

static uint32_t bank_in_force(const struct gate *gate)
{
    return gate->generation & 1;
}

static int read_bank(const struct gate *gate, struct monitor_bank *bank)
{
    const uint32_t key = bank_in_force(gate);

    if (bpf_map_lookup_elem(gate->maps[MAP_MONITORS], &key, bank))
        return system_failure("cannot read the monitors");
    return 0;
}

int monitor_set_enabled(const struct gate *gate, const struct plan_monitor *monitor, bool enabled)
{
    const uint32_t key = bank_in_force(gate);
    struct monitor_bank bank;
    int error = read_bank(gate, &bank);

    if (error)
        return error;
    /* The kernel copies the bank in place. One byte differs, so no hook sees half a change. */
    bank.units[monitor - gate->plan.monitors].disabled = !enabled;
    if (bpf_map_update_elem(gate->maps[MAP_MONITORS], &key, &bank, BPF_EXIST))
        return system_failure("cannot change the monitor %s", monitor->name);
    return 0;
}

int monitor_counts_read(const struct gate *gate, struct monitor_counts *counts)
{
    AUTO(table_free) struct table users = {0};
    int error = read_bank(gate, &counts->bank);

    if (!error)
        error = table_read(gate->maps[MAP_USERS], BPF_F_LOCK, &users);
    if (error)
        return error;
    const uint32_t *uids = users.keys;
    const struct user_record *records = users.values;
    counts->users = xcalloc(users.count, sizeof(*counts->users));
    counts->user_count = users.count;
    for (size_t i = 0; i < users.count; i++)
        counts->users[i] = (struct user_counts){uids[i], records[i]};
    qsort(counts->users, counts->user_count, sizeof(*counts->users), by_leading_u32);
    return 0;
}

const struct tally *tally_of(const struct user_counts *user, const struct monitor_unit *unit)
{
    for (size_t i = 0; i < MAX_MONITORS; i++) {
        const struct tally *tally = &user->record.tallies[i];

        if (tally->id == unit->id && tally->matches)
            return tally;
    }
    return NULL;
}

void monitor_counts_free(struct monitor_counts *counts)
{
    free(counts->users);
}
