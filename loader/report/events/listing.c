/* What `monitor list` prints. */
#include "report/events/monitors.h"

#include "policy/policy.h"
#include "report/events/record.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>
#include <sys/param.h>

static const char *armed_by(const struct plan *plan, const struct monitor_unit *unit)
{
    return unit->after ? plan->monitors[unit->after - 1].name : NULL;
}

/* NULL if that monitor has left the policy. */
static const char *locked_out_by(const struct plan *plan, const struct known_user *user)
{
    const struct plan_monitor *monitor = monitor_with_id(plan, user->record.locked_out_by);

    return monitor ? monitor->name : NULL;
}

static void print_unit(const struct plan *plan, const struct monitor_counts *counts, size_t index,
                       int width)
{
    const struct monitor_unit *unit = &counts->bank.units[index];
    const struct tally total = total_of(counts, unit);

    printf("%-*s %10llu %8llu  %-8s  %-7s  %u", width, plan->monitors[index].name, total.matches,
           total.fired, unit->disabled ? "disabled" : "enabled", action_words[unit->action],
           unit->threshold);
    if (unit->within_ns)
        printf(" within %gs", (double)unit->within_ns / NS_PER_SECOND);
    if (unit->after)
        printf(" after %s", armed_by(plan, unit));
    putchar('\n');
    for (size_t i = 0; i < counts->user_count; i++) {
        const struct tally *tally = tally_of(&counts->users[i], unit);

        if (!tally)
            continue;
        AUTO_FREE char *user = account_name(SUBJECT_USER, counts->users[i].uid);
        printf("  %-*s %10llu %8llu\n", width - 2, user, tally->matches, tally->fired);
    }
}

void monitor_counts_print(const struct plan *plan, const struct monitor_counts *counts)
{
    int width = 16;

    for (size_t i = 0; i < plan->monitor_count; i++)
        width = MAX(width, (int)strlen(plan->monitors[i].name));
    if (plan->monitor_count)
        printf("%-*s %10s %8s  %-8s  %-7s  %s\n", width, "MONITOR", "MATCHES", "FIRED", "STATE",
               "ACTION", "THRESHOLD");
    else
        puts("The policy in force has no monitor.");
    for (size_t i = 0; i < plan->monitor_count; i++)
        print_unit(plan, counts, i, width);
    for (size_t i = 0; i < counts->user_count; i++) {
        const struct known_user *locked = &counts->users[i];

        if (!locked->record.locked_out_by)
            continue;
        AUTO_FREE char *user = account_name(SUBJECT_USER, locked->uid);
        printf("%s is locked out by %s\n", user, locked_out_by(plan, locked) ?: FORMER_MONITOR);
    }
}

static void add_unit(struct json_object *object, const struct plan *plan,
                     const struct monitor_counts *counts, size_t index)
{
    const struct monitor_unit *unit = &counts->bank.units[index];
    const struct tally total = total_of(counts, unit);

    json_add_text(object, "name", plan->monitors[index].name);
    json_add_bool(object, "enabled", !unit->disabled);
    json_add_text(object, "action", action_words[unit->action]);
    json_add_number(object, "threshold", unit->threshold);
    json_add_number(object, "within_ns", unit->within_ns);
    json_add_optional(object, "after", armed_by(plan, unit));
    json_add_number(object, "matches", total.matches);
    json_add_number(object, "fired", total.fired);
    struct json_object *users = json_add_array(object, "users");
    for (size_t i = 0; i < counts->user_count; i++) {
        const struct tally *tally = tally_of(&counts->users[i], unit);

        if (!tally)
            continue;
        struct json_object *user = json_append_object(users);
        json_add_user(user, counts->users[i].uid);
        json_add_number(user, "matches", tally->matches);
        json_add_number(user, "fired", tally->fired);
    }
}

void monitor_counts_print_json(const struct plan *plan, const struct monitor_counts *counts)
{
    struct json_object *root = json_object_new_object();
    struct json_object *monitors = json_add_array(root, "monitors");
    struct json_object *lockouts = json_add_array(root, "lockouts");

    for (size_t i = 0; i < plan->monitor_count; i++)
        add_unit(json_append_object(monitors), plan, counts, i);
    for (size_t i = 0; i < counts->user_count; i++) {
        const struct known_user *locked = &counts->users[i];

        if (!locked->record.locked_out_by)
            continue;
        struct json_object *lockout = json_append_object(lockouts);
        json_add_user(lockout, locked->uid);
        json_add_optional(lockout, "monitor", locked_out_by(plan, locked));
    }
    json_print(root);
}
