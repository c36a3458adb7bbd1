#include "report/events/monitors.h"

#include "gate/maps.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"
#include "util/suggest.h"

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

int monitor_counts_read(const struct gate *gate, struct monitor_counts *counts)
{
    struct upkeep upkeep;
    int error = gate_read_monitors(gate, &counts->bank) ?: gate_read_upkeep(gate, &upkeep);

    if (error)
        return error;
    counts->forgotten.tallies = upkeep.forgotten_tallies;
    error = gate_read_users(gate, &counts->users, &counts->user_count);
    return error ?: gate_add_tallies(counts->users, counts->user_count);
}

const struct tally *tally_of(const struct known_user *user, const struct monitor_unit *unit)
{
    for (size_t i = 0; i < MAX_MONITORS; i++) {
        const struct tally *tally = &user->tallies.of[i];

        if (tally->id == unit->id && tally->matches)
            return tally;
    }
    return NULL;
}

struct tally total_of(const struct monitor_counts *counts, const struct monitor_unit *unit)
{
    const struct tally *forgotten = tally_of(&counts->forgotten, unit);
    struct tally total = forgotten ? *forgotten : (struct tally){0};

    for (size_t i = 0; i < counts->user_count; i++) {
        const struct tally *tally = tally_of(&counts->users[i], unit);

        total.matches += tally ? tally->matches : 0;
        total.fired += tally ? tally->fired : 0;
    }
    return total;
}

void monitor_counts_free(struct monitor_counts *counts)
{
    free(counts->users);
}
