/* What `check` prints, as a table or as JSON. */
#include "report/inspection.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#define ROW_FORMAT "  %-10s  %-32s  %-37s  %s\n"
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

/* A line of the main file goes without saying. */
static void print_drop_in(const struct plan *plan, uint32_t file, uint32_t line)
{
    AUTO_FREE char *path = printable(plan->text + file);

    if (line && strncmp(plan->text + file, plan->source, sizeof(plan->source) - 1) != 0)
        printf(" (%s:%u)", path, line);
}

static void print_rule(const struct inspection *inspection, const struct plan_rule *rule)
{
    AUTO_FREE char *number = xasprintf("0x%x", rule->msr);
    AUTO_FREE char *name = register_name(inspection->machine, rule->msr);
    AUTO_FREE char *access = describe_access(&inspection->plan, rule);
    AUTO_FREE char *origin = describe_origin(&inspection->plan, rule);
    AUTO_FREE char *danger = describe_danger(inspection->machine, rule);

    printf(ROW_FORMAT, number, name ? name : "-", access, origin);
    if (danger)
        printf("%14sunsafe: %s\n", "", danger);
}

static void print_grant(const struct inspection *inspection, size_t first, size_t end)
{
    const struct plan_binding *binding = &inspection->plan.bindings[first];
    AUTO(sorted_rules_free)
    struct sorted_rules list = rules_of_bindings(&inspection->plan, first, end);
    const struct plan_grant *grant = grant_of(&inspection->plan, binding);
    AUTO_FREE char *subject = describe_subject(&inspection->plan, grant);
    AUTO_FREE char *cpus = cpuset_format(&binding->cpus);

    if (cpuset_count(&binding->cpus) == MAX_CPUS)
        printf("\n%s, on all CPUs", subject);
    else
        printf("\n%s, on CPUs %s", subject, cpus);
    if (grant->reserve)
        fputs(", with perf kept off", stdout);
    printf(": %zu rule%s", list.count, list.count == 1 ? "" : "s");
    print_drop_in(&inspection->plan, grant->file, grant->line);
    putchar('\n');
    if (list.count)
        printf(ROW_FORMAT, "MSR", "NAME", "ACCESS", "FROM");
    for (size_t i = 0; i < list.count; i++)
        print_rule(inspection, &list.rules[i]);
}

static void print_monitor(const struct plan *plan, const struct plan_monitor *monitor)
{
    const struct monitor_unit *unit = &monitor->unit;
    const struct plan_mention *mention = &plan->monitor_mentions[monitor - plan->monitors];
    const struct predicates predicates = predicates_of(unit);

    printf("\nmonitor %s%s: %s", monitor->name, unit->disabled ? " (disabled)" : "",
           action_words[unit->action]);
    if (unit->action == ACTION_SIGNAL)
        printf(" %u", unit->signal);
    printf(" at %u match%s", unit->threshold, unit->threshold == 1 ? "" : "es");
    if (unit->within_ns)
        printf(" within %gs", (double)unit->within_ns / 1e9);
    if (unit->after)
        printf(" after %s", plan->monitors[unit->after - 1].name);
    print_drop_in(plan, mention->file, mention->line);
    putchar('\n');
    for (size_t i = 0; i < PREDICATE_COUNT; i++) {
        const struct predicate *predicate = &predicates.items[i];
        const struct match *match = &predicate->match;

        if (!match->mask)
            continue;
        if (predicate->words[0])
            printf("  %-7s  %s\n", predicate->key, predicate->words[match->value]);
        else if ((match->mask & predicate->full_mask) != predicate->full_mask)
            printf("  %-7s  0x%llx under mask 0x%llx\n", predicate->key, match->value, match->mask);
        else
            printf("  %-7s  0x%llx (%llu)\n", predicate->key, match->value, match->value);
    }
}

static void print_profiles(const struct plan *plan)
{
    for (size_t i = 0; i < plan->profile_count; i++) {
        const struct plan_profile *profile = &plan->profiles[i];

        printf("%s%s%s", i ? ", " : "Its own profiles: ", plan->text + profile->mention.name,
               profile->faulty ? " (not usable on this CPU)" : "");
    }
    if (plan->profile_count)
        puts(".");
}

static void print_skipped(const struct inspection *inspection)
{
    const struct plan *plan = &inspection->plan;
    AUTO_FREE char *host = printable(inspection->machine->host);

    if (plan->skipped_count)
        printf("\nleft out on host %s:\n", host);
    for (size_t i = 0; i < plan->skipped_count; i++) {
        const struct plan_skipped *skipped = &plan->skipped[i];
        AUTO_FREE char *name = printable(plan->text + skipped->mention.name);
        AUTO_FREE char *file = printable(plan->text + skipped->mention.file);

        printf("  %s %s (%s:%u): %s\n", account_noun(skipped->kind), name, file,
               skipped->mention.line,
               skipped->reason == SKIPPED_UNRESOLVED ? "not found" : "'when' does not match");
    }
}

void inspection_print_table(const struct inspection *inspection)
{
    const struct plan *plan = &inspection->plan;

    printf("The policy is valid for %s%s.\n", machine_id(inspection->machine),
           plan->binding_count || plan->exempt_count ? "" : ", and grants nothing");
    if (plan->pause_watchdog)
        puts("It pauses the NMI watchdog while a grant can program counters.");
    if (plan->audit_writes)
        puts("It logs allowed writes.");
    print_profiles(plan);
    for (size_t first = 0; first < plan->binding_count; first = end_of_section(plan, first))
        print_grant(inspection, first, end_of_section(plan, first));
    for (size_t i = 0; i < plan->exempt_count; i++) {
        AUTO_FREE char *name = exempt_name(plan->exempt[i]);

        printf("\nuser %s is exempt", name);
        print_drop_in(plan, plan->exempt_mentions[i].file, plan->exempt_mentions[i].line);
        putchar('\n');
    }
    for (size_t i = 0; i < plan->monitor_count; i++)
        print_monitor(plan, &plan->monitors[i]);
    print_skipped(inspection);
}

static void json_add_grant(struct json_object *object, const struct inspection *inspection,
                           size_t first)
{
    const struct plan *plan = &inspection->plan;
    AUTO(sorted_rules_free)
    struct sorted_rules list = rules_of_bindings(plan, first, end_of_section(plan, first));

    json_add_subject(object, plan, &plan->bindings[first]);
    json_add_bool(object, "reserve", grant_of(plan, &plan->bindings[first])->reserve);

    struct json_object *rules = json_add_array(object, "rules");

    for (size_t i = 0; i < list.count; i++)
        json_add_rule(json_append_object(rules), inspection, &list.rules[i]);
}

static void json_add_monitor(struct json_object *object, const struct plan *plan,
                             const struct plan_monitor *monitor)
{
    const struct monitor_unit *unit = &monitor->unit;
    const struct predicates predicates = predicates_of(unit);

    json_add_text(object, "name", monitor->name);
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

static void json_add_profiles(struct json_object *object, const struct plan *plan)
{
    struct json_object *list = json_add_array(object, "profiles");

    for (size_t i = 0; i < plan->profile_count; i++) {
        const struct plan_profile *profile = &plan->profiles[i];
        struct json_object *item = json_append_object(list);

        json_add_text(item, "name", plan->text + profile->mention.name);
        json_add_mention(item, plan, profile->mention);
        json_add_bool(item, "usable", !profile->faulty);
    }
}

void inspection_print_json(const struct inspection *inspection)
{
    const struct plan *plan = &inspection->plan;
    struct json_object *root = json_object_new_object();

    json_add_text(root, "policy", plan->source);
    json_add_text(root, "model", machine_id(inspection->machine));

    struct json_object *grants = json_add_array(root, "grants");
    struct json_object *monitors = json_add_array(root, "monitors");
    struct json_object *exempt = json_add_array(root, "exempt");

    for (size_t first = 0; first < plan->binding_count; first = end_of_section(plan, first))
        json_add_grant(json_append_object(grants), inspection, first);
    for (size_t i = 0; i < plan->exempt_count; i++) {
        struct json_object *item = json_append_object(exempt);

        json_add_exempt(item, plan->exempt[i]);
        json_add_mention(item, plan, plan->exempt_mentions[i]);
    }
    for (size_t i = 0; i < plan->monitor_count; i++)
        json_add_monitor(json_append_object(monitors), plan, &plan->monitors[i]);
    json_add_text(root, "watchdog", plan->pause_watchdog ? "pause" : "keep");
    json_add_text(root, "audit", plan->audit_writes ? "writes" : "refusals");
    json_add_text(root, "host", inspection->machine->host);
    json_add_profiles(root, plan);
    json_add_skipped(root, plan);
    json_print(root);
}
