/* What `check` prints, as a table or as JSON. */
#include "report/inspection.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "report/monitor_words.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>

#define ROW_FORMAT "  %-10s  %-32s  %-37s  %s\n"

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
    const struct plan_mention *mention = &plan->monitor_mentions[monitor - plan->monitors];
    AUTO_FREE char *action = describe_action(plan, monitor);

    printf("\nmonitor %s%s: %s", monitor->name, monitor->unit.disabled ? " (disabled)" : "",
           action);
    print_drop_in(plan, mention->file, mention->line);
    putchar('\n');
    print_predicates(monitor);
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
