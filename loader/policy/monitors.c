/* The list `monitors`. */
#include "policy/sections.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/suggest.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define SECOND UINT64_C(1000000000)
#define LAST_SIGNAL 64
#define LAST_NAMED_SIGNAL 31

const char *const action_words[] = {"log", "signal", "lockout", NULL};

static const struct unit time_units[] = {
    {"us", 1000, 0},         {"ms", 1000000, 0},      {"s", SECOND, 0},
    {"min", 60 * SECOND, 0}, {"h", 3600 * SECOND, 0}, {0},
};

struct predicate {
    uint64_t max;             /* of the value */
    uint64_t full_mask;       /* the field's bits */
    const char *const *words; /* if not NULL, the value is a position in these */
};

static bool read_value(struct reader *reader, const struct node *node,
                       const struct predicate *predicate, uint64_t *value)
{
    unsigned index = 0;

    if (!predicate->words)
        return field_number(reader, node, predicate->max, value);
    if (!field_word(reader, node, predicate->words, &index))
        return false;
    *value = index;
    return true;
}

/* A plain value, or {value, mask}. One that is left out matches everything. */
static struct policy_match read_predicate(struct reader *reader, const struct node *node,
                                          struct predicate predicate)
{
    uint64_t value = 0, mask = predicate.full_mask;

    if (!node)
        return (struct policy_match){0};
    if (node->kind != NODE_MAP) {
        read_value(reader, node, &predicate, &value);
        return (struct policy_match){.value = value, .mask = mask};
    }
    field_map(reader, node, "a masked value", WORDS("value", "mask"));
    read_value(reader, field_required(reader, node, "value"), &predicate, &value);
    field_number(reader, node_member(node, "mask"), predicate.full_mask, &mask);
    if (value & ~mask)
        field_fault(reader, node, "the value's bits 0x%" PRIx64 " are not in the mask",
                    value & ~mask);
    return (struct policy_match){.value = value, .mask = mask};
}

static void read_match(struct reader *reader, const struct node *node,
                       struct policy_monitor *monitor)
{
    const struct predicate word32 = {UINT32_MAX, UINT32_MAX, NULL};
    const struct node *msr = node_member(node, "msr"), *user = node_member(node, "user");
    const struct node *value = node_member(node, "value");

    if (!field_map(reader, node, "a match", WORDS("op", "msr", "value", "cpu", "user", "verdict")))
        return;
    monitor->write = read_predicate(reader, node_member(node, "op"),
                                    (struct predicate){1, 1, WORDS("read", "write")});
    monitor->refused = read_predicate(reader, node_member(node, "verdict"),
                                      (struct predicate){1, 1, WORDS("allowed", "refused")});
    monitor->cpu = read_predicate(reader, node_member(node, "cpu"),
                                  (struct predicate){MAX_CPUS - 1, UINT16_MAX, NULL});
    if (field_is_name(msr))
        monitor->register_name = xstrdup(msr->text);
    else
        monitor->msr = read_predicate(reader, msr, word32);
    if (user && user->text && !strchr(DIGITS, user->text[0]))
        monitor->user_name = xstrdup(user->text);
    else
        monitor->user = read_predicate(reader, user, word32);
    if (!value)
        return;
    monitor->needs_value = true;
    monitor->value =
        read_predicate(reader, value, (struct predicate){UINT64_MAX, UINT64_MAX, NULL});
    if (monitor->write.mask && !monitor->write.value)
        field_fault(reader, value, "only writes have a value, so with 'op: read' nothing matches");
}

static uint8_t read_signal(struct reader *reader, const struct node *node)
{
    uint64_t number = SIGTERM;

    if (!field_is_name(node)) {
        if (field_number(reader, node, LAST_SIGNAL, &number) && number == 0)
            field_fault(reader, node, "0 is no signal");
        return (uint8_t)number;
    }

    struct suggestion suggestion = {.typo =
                                        node->text + (strncasecmp(node->text, "SIG", 3) ? 0 : 3)};

    for (uint8_t signal = 1; signal <= LAST_NAMED_SIGNAL; signal++) {
        if (strcasecmp(suggestion.typo, sigabbrev_np(signal)) == 0)
            return signal;
        suggestion_offer(&suggestion, sigabbrev_np(signal));
    }

    AUTO_FREE char *hint = suggestion_hint(&suggestion);

    field_fault(reader, node, "unknown signal '%.64s'%s", node->text, hint);
    return 0;
}

static void read_action(struct reader *reader, const struct node *node,
                        struct policy_monitor *monitor)
{
    const struct node *action = node_member(node, "action"), *signal = node_member(node, "signal");
    unsigned index = ACTION_LOG;

    if (action && !field_word(reader, action, action_words, &index))
        return;
    monitor->action = (uint8_t)index;
    if (index == ACTION_SIGNAL)
        monitor->signal = read_signal(reader, signal);
    else if (signal)
        field_fault(reader, signal, "has no meaning without 'action: signal'");
}

static void read_monitor(struct reader *reader, const struct node *node,
                         struct policy_monitor *monitor)
{
    const struct node *threshold = node_member(node, "threshold");
    const struct node *within = node_member(node, "within"), *after = node_member(node, "after");
    uint64_t matches = 1, window = 0;
    bool enabled = true;

    monitor->file = reader->path;
    monitor->line = node->line;
    if (!field_map(
            reader, node, "a monitor",
            WORDS("name", "match", "threshold", "within", "after", "action", "signal", "enabled")))
        return;

    const struct node *name = field_required(reader, node, "name");

    if (field_check_name(reader, name, MAX_MONITOR_NAME))
        snprintf(monitor->name, sizeof(monitor->name), "%s", name->text);
    if (field_text(reader, after))
        monitor->after_name = (struct policy_name){reader->path, after->line, xstrdup(after->text)};
    read_match(reader, node_member(node, "match"), monitor);
    if (field_number(reader, threshold, UINT32_MAX, &matches) && matches == 0)
        field_fault(reader, threshold, "must be at least 1");
    if (field_quantity(reader, within, time_units, &window) && window == 0)
        field_fault(reader, within, "must be above zero; leave it out to count for ever");
    read_action(reader, node, monitor);
    field_flag(reader, node_member(node, "enabled"), &enabled);
    monitor->threshold = (uint32_t)matches;
    monitor->within_ns = window;
    monitor->enabled = enabled;
}

/* The index plus one, as policy_monitor.after counts; 0 if there is none. */
static uint8_t find_monitor(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->monitor_count; i++)
        if (strcasecmp(policy->monitors[i].name, name) == 0)
            return (uint8_t)(i + 1);
    return 0;
}

static int check_name_is_free(const struct policy *policy, const struct policy_monitor *monitor)
{
    const struct policy_monitor *first = &policy->monitors[find_monitor(policy, monitor->name) - 1];

    if (!*monitor->name || first == monitor)
        return 0;
    AUTO_FREE char *place = first->file == monitor->file
                                ? xasprintf("on line %u", first->line)
                                : xasprintf("at %s:%u", first->file, first->line);

    return error_at(monitor->file, monitor->line, "a monitor named '%s' is already %s",
                    monitor->name, place);
}

static int link_monitor(const struct policy *policy, struct policy_monitor *monitor)
{
    const struct policy_name *after = &monitor->after_name;

    if (!after->name)
        return 0;
    monitor->after = find_monitor(policy, after->name);
    if (monitor->after)
        return 0;

    struct suggestion suggestion = {.typo = after->name};

    for (size_t i = 0; i < policy->monitor_count; i++)
        suggestion_offer(&suggestion, policy->monitors[i].name);

    AUTO_FREE char *hint = suggestion_hint(&suggestion);

    return error_at(after->file, after->line, "after: no monitor is named '%.64s'%s", after->name,
                    hint);
}

static bool waits_for_itself(const struct policy *policy, size_t index)
{
    size_t next = policy->monitors[index].after;

    for (size_t steps = 0; next && next != index + 1 && steps < policy->monitor_count; steps++)
        next = policy->monitors[next - 1].after;
    return next == index + 1;
}

void read_monitors(struct reader *reader, const struct node *node, struct policy *policy)
{
    struct node items = field_list(reader, node, MAX_MONITORS);

    FOR_EACH_CHILD (item, &items) {
        if (!has_room(reader, item, policy->monitor_count, MAX_MONITORS, "monitors"))
            return;
        read_monitor(reader, item, APPEND(policy->monitors, policy->monitor_count));
    }
}

int monitors_link(struct policy *policy)
{
    int status = 0;

    for (size_t i = 0; i < policy->monitor_count; i++) {
        status = check_name_is_free(policy, &policy->monitors[i]) ?: status;
        status = link_monitor(policy, &policy->monitors[i]) ?: status;
    }
    for (size_t i = 0; i < policy->monitor_count; i++) {
        const struct policy_monitor *monitor = &policy->monitors[i];

        if (waits_for_itself(policy, i))
            status = error_at(monitor->file, monitor->after_name.line,
                              "after: '%s' would wait for itself", monitor->name);
    }
    return status;
}
