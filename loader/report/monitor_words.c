#include "report/monitor_words.h"

#include "report/inspection.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>

#define PREDICATE_COUNT 6

/* One key of a monitor's `match`. */
struct predicate {
    const char *key;
    struct match match; /* a mask of 0: left out */
    uint64_t full_mask;
    const char *words[2]; /* for a field of one bit */
};

struct predicates {
    struct predicate items[PREDICATE_COUNT];
};

static struct predicate access_field(const char *key, const struct monitor_unit *unit,
                                     unsigned shift, uint64_t mask, const char *if_clear,
                                     const char *if_set)
{
    struct match field = {unit->access.value >> shift & mask, unit->access.mask >> shift & mask};

    return (struct predicate){key, field, mask, {if_clear, if_set}};
}

static struct predicates predicates_of(const struct monitor_unit *unit)
{
    return (struct predicates){{
        access_field("op", unit, EVENT_OP_SHIFT, 1, "read", "write"),
        access_field("verdict", unit, EVENT_REFUSED_SHIFT, 1, "allowed", "refused"),
        access_field("msr", unit, EVENT_MSR_SHIFT, UINT32_MAX, NULL, NULL),
        access_field("cpu", unit, EVENT_CPU_SHIFT, UINT16_MAX, NULL, NULL),
        {"value", unit->value, UINT64_MAX, {0}},
        {"user", unit->user, UINT32_MAX, {0}},
    }};
}

static char *describe_match(const struct predicate *predicate)
{
    const struct match *match = &predicate->match;

    if (predicate->words[0])
        return xstrdup(predicate->words[match->value]);
    if ((match->mask & predicate->full_mask) != predicate->full_mask)
        return xasprintf("0x%llx under mask 0x%llx", match->value, match->mask);
    return xasprintf("0x%llx (%llu)", match->value, match->value);
}

char *describe_action(const struct plan *plan, const struct plan_monitor *monitor)
{
    const struct monitor_unit *unit = &monitor->unit;
    char *text = xstrdup(action_words[unit->action]);

    if (unit->action == ACTION_SIGNAL)
        xappend(&text, " ", "%u", unit->signal);
    xappend(&text, " ", "at %u match%s", unit->threshold, unit->threshold == 1 ? "" : "es");
    if (unit->within_ns)
        xappend(&text, " ", "within %gs", (double)unit->within_ns / 1e9);
    if (unit->after)
        xappend(&text, " ", "after %s", plan->monitors[unit->after - 1].name);
    return text;
}

char *describe_monitor(const struct plan *plan, const struct plan_monitor *monitor)
{
    const struct predicates predicates = predicates_of(&monitor->unit);
    const char *user = plan->monitor_mention_count
                           ? plan->text + plan->monitor_mentions[monitor - plan->monitors].name
                           : "";
    char *text = describe_action(plan, monitor);

    for (size_t i = 0; i < PREDICATE_COUNT; i++) {
        const struct predicate *predicate = &predicates.items[i];

        if (!predicate->match.mask)
            continue;
        const bool by_name = *user && strcmp(predicate->key, "user") == 0;
        AUTO_FREE char *match = by_name ? printable(user) : describe_match(predicate);

        xappend(&text, "; ", "%s %s", predicate->key, match);
    }
    if (monitor->unit.access.mask >> EVENT_VALUED_SHIFT & 1 && !monitor->unit.value.mask)
        xappend(&text, "; ", "any value");
    if (monitor->disabled_by_policy)
        xappend(&text, "; ", "disabled");
    return text;
}

void print_predicates(const struct plan_monitor *monitor)
{
    const struct predicates predicates = predicates_of(&monitor->unit);

    for (size_t i = 0; i < PREDICATE_COUNT; i++) {
        if (!predicates.items[i].match.mask)
            continue;
        AUTO_FREE char *match = describe_match(&predicates.items[i]);

        printf("  %-7s  %s\n", predicates.items[i].key, match);
    }
}

void json_add_monitor(struct json_object *object, const struct plan *plan,
                      const struct plan_monitor *monitor)
{
    const struct monitor_unit *unit = &monitor->unit;
    const struct predicates predicates = predicates_of(unit);

    json_add_text(object, "name", monitor->name);
    if (plan->monitor_mention_count)
        json_add_mention(object, plan, plan->monitor_mentions[monitor - plan->monitors]);
    json_add_bool(object, "enabled", !unit->disabled);
    json_add_text(object, "action", action_words[unit->action]);
    if (unit->action == ACTION_SIGNAL)
        json_add_number(object, "signal", unit->signal);
    json_add_number(object, "threshold", unit->threshold);
    json_add_number(object, "within_ns", unit->within_ns);
    if (unit->after)
        json_add_text(object, "after", plan->monitors[unit->after - 1].name);

    struct json_object *match = json_add_object(object, "match");

    for (size_t i = 0; i < PREDICATE_COUNT; i++) {
        const struct predicate *predicate = &predicates.items[i];

        if (predicate->match.mask && predicate->words[0]) {
            json_add_text(match, predicate->key, predicate->words[predicate->match.value]);
        } else if (predicate->match.mask) {
            struct json_object *pair = json_add_object(match, predicate->key);

            json_add_hex(pair, "value", predicate->match.value);
            json_add_hex(pair, "mask", predicate->match.mask & predicate->full_mask);
        }
    }
}
