#include "report/status.h"

#include "compile/pmu_needs.h"
#include "gate/fill.h"
#include "gate/maps.h"
#include "gate/owners.h"
#include "gate/perf/standing.h"
#include "report/drift.h"
#include "report/inspection.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>
#include <sys/param.h>

/* Takes the run of bindings that starts at `first`, and returns where the next grant's begins. */
static size_t add_grant(struct json_object *grants, const struct gate *gate, size_t first)
{
    const struct plan *plan = &gate->plan;
    const struct plan_grant *grant = grant_of(plan, &plan->bindings[first]);
    struct cpuset cpus = {0};
    uint32_t registers = 0;
    size_t end = first;

    for (; end < plan->binding_count && grant_of(plan, &plan->bindings[end]) == grant; end++) {
        uint32_t count = plan->rulesets[plan->bindings[end].ruleset].rule_count;

        cpus = cpuset_union(&cpus, &plan->bindings[end].cpus);
        registers = MAX(registers, count);
    }
    for (unsigned cpu = gate->cpu_count; cpu < MAX_CPUS; cpu++)
        cpuset_remove(&cpus, cpu);

    struct json_object *object = json_append_object(grants);
    const struct cpuset for_reading = cpuset_difference(&cpus, &grant->cpus);
    const struct cpuset own = cpuset_difference(&cpus, &for_reading);
    AUTO_FREE char *list = cpuset_format(&own), *read_list = cpuset_format(&for_reading);

    json_add_grantee(object, plan, grant);
    json_add_text(object, "cpus", list);
    if (cpuset_count(&for_reading))
        json_add_text(object, "read_cpus", read_list);
    json_add_number(object, "registers", registers);
    if (grant->job[0])
        json_add_text(object, "job", grant->job);
    json_add_bool(object, "reserve", grant->reserve);
    return end;
}

static void add_policy(struct json_object *status, const struct gate *gate)
{
    const struct plan *plan = &gate->plan;

    json_add_text(status, "state", gate->state->closing ? "closed" : "loaded");
    json_add_text(status, "source", plan->source);
    json_add_text(status, "cpu", plan->cpu_id);
    json_add_number(status, "layout", gate->state->layout);
    json_add_number(status, "generation", gate->generation);
    json_add_number(status, "rules", plan->rule_count);
    json_add_number(status, "monitors", plan->monitor_count);
    json_add_text(status, "audit", plan->audit_writes ? "writes" : "refusals");
    json_add_skipped(status, plan);

    struct json_object *grants = json_add_array(status, "grants");
    struct json_object *exempt = json_add_array(status, "exempt");
    for (size_t i = 0; i < plan->binding_count;)
        i = add_grant(grants, gate, i);
    for (size_t i = 0; i < plan->exempt_count; i++)
        json_add_user(json_append_object(exempt), plan->exempt[i]);
}

static void add_hooks(struct json_object *status, const struct proof *proof)
{
    static const char *const states[] = {
        [HOOKS_UNPROVED] = "unproved", [HOOKS_RUN] = "running", [HOOKS_FAIL] = "failed"};
    struct json_object *hooks = json_add_object(status, "hooks");

    json_add_text(hooks, "state", states[proof->state]);
    json_add_text(hooks, "reason", proof->reason);
}

/* packaging/package-hook looks for "watchdog":{"policy":"pause". */
static void add_perf(struct json_object *status, const struct gate *gate)
{
    struct json_object *watchdog = json_add_object(status, "watchdog");
    struct cpuset reserved = plan_reserved_cpus(&gate->plan);

    json_add_text(watchdog, "policy", gate->plan.pause_watchdog ? "pause" : "keep");
    json_add_text(watchdog, "state", watchdog_state());
    for (unsigned cpu = gate->cpu_count; cpu < MAX_CPUS; cpu++)
        cpuset_remove(&reserved, cpu);
    AUTO_FREE char *list = cpuset_format(&reserved);
    json_add_text(status, "reserved", list);
}

static int add_activity(struct json_object *status, const struct gate *gate)
{
    const struct gate_state *state = gate->state;
    AUTO_FREE struct ownership *owners = NULL;
    size_t count = 0;
    struct upkeep upkeep;
    int error = gate_read_owners(gate, &owners, &count) ?: gate_read_upkeep(gate, &upkeep);

    if (error)
        return error;
    json_add_number(status, "descriptors", gate_count_records(gate, FILES));
    struct json_object *allowed = json_add_object(status, "allowed");
    json_add_number(allowed, "reads", gate_count_allowed(gate, OP_READ));
    json_add_number(allowed, "writes", gate_count_allowed(gate, OP_WRITE));
    struct json_object *refused = json_add_object(status, "refused");
    json_add_number(refused, "reads", state->refused[OP_READ]);
    json_add_number(refused, "writes", state->refused[OP_WRITE]);
    json_add_number(status, "unlogged", state->unlogged);
    json_add_number(status, "audit_lost", upkeep.displaced[LOG_AUDIT]);
    json_add_number(status, "lockouts", state->lockouts);

    struct json_object *list = json_add_array(status, "owners");
    for (size_t i = 0; i < count; i++) {
        struct json_object *owner = json_append_object(list);
        AUTO_FREE char *counter = counter_name(owners[i].counter);

        json_add_number(owner, "cpu", owners[i].cpu);
        json_add_text(owner, "counter", counter);
        json_add_user(owner, owners[i].uid);
        if (owners[i].job[0])
            json_add_text(owner, "job", owners[i].job);
    }
    return 0;
}

static int add_tables(struct json_object *status, const struct gate *gate)
{
    struct json_object *tables = json_add_array(status, "tables");
    struct fill fill[FILL_COUNT];
    int error = gate_read_fill(gate, fill);

    for (size_t i = 0; !error && i < FILL_COUNT; i++) {
        struct json_object *table = json_append_object(tables);

        json_add_text(table, "name", fill[i].table);
        json_add_number(table, "used", fill[i].used);
        json_add_number(table, "capacity", fill[i].capacity);
    }
    return error;
}

#define FOR_EACH_ENTRY(entry, object, key)                                                  \
    for (size_t index = 0;                                                                  \
         ((entry) = json_object_array_get_idx(json_object_object_get(object, key), index)); \
         index++)

static void print_if_present(struct json_object *object, const char *words, const char *key)
{
    if (json_text(object, key))
        printf("%s%s", words, json_text(object, key));
}

static void print_grant(struct json_object *grant)
{
    printf("grant        %s %s", json_text(grant, "kind"), json_text(grant, "name"));
    if (json_text(grant, "id"))
        print_if_present(grant, " in cgroup ", "cgroup");
    printf(": %s registers on CPUs %s", json_text(grant, "registers"), json_text(grant, "cpus"));
    print_if_present(grant, ", some to read on CPUs ", "read_cpus");
    print_if_present(grant, ", for job ", "job");
    putchar('\n');
}

static void print_owner(struct json_object *owner)
{
    printf("owner        CPU %s %s: %s", json_text(owner, "cpu"), json_text(owner, "counter"),
           json_text(owner, "user"));
    print_if_present(owner, " in job ", "job");
    putchar('\n');
}

/* The text is printed from the JSON, so that the two forms cannot differ. */
static void print_text(struct json_object *status)
{
    static const char *const verdicts[] = {"allowed", "refused"};
    struct json_object *entry;

    printf("state        %s\n", json_text(status, "state"));
    entry = json_object_object_get(status, "hooks");
    printf("hooks        %s: %s\n", json_text(entry, "state"), json_text(entry, "reason"));
    printf("policy       %s (%s rules, %s monitors)\n", json_text(status, "source"),
           json_text(status, "rules"), json_text(status, "monitors"));
    if (*json_text(status, "cpu"))
        printf("cpu          %s, as given with --cpu\n", json_text(status, "cpu"));
    FOR_EACH_ENTRY (entry, status, "grants")
        print_grant(entry);
    FOR_EACH_ENTRY (entry, status, "exempt")
        printf("exempt       %s\n", json_text(entry, "user"));
    entry = json_object_object_get(status, "watchdog");
    printf("watchdog     %s (policy: %s)\n", json_text(entry, "state"), json_text(entry, "policy"));
    if (*json_text(status, "reserved"))
        printf("reserved     CPUs %s, where perf is kept off\n", json_text(status, "reserved"));
    printf("descriptors  %s open\n", json_text(status, "descriptors"));
    for (size_t i = 0; i < 2; i++) {
        entry = json_object_object_get(status, verdicts[i]);
        printf("%s      %s reads, %s writes\n", verdicts[i], json_text(entry, "reads"),
               json_text(entry, "writes"));
    }
    printf("unlogged     %s\nlockouts     %s\n", json_text(status, "unlogged"),
           json_text(status, "lockouts"));
    if (strcmp(json_text(status, "audit"), "writes") == 0)
        printf("audit        writes, of which %s entries were displaced\n",
               json_text(status, "audit_lost"));
    FOR_EACH_ENTRY (entry, status, "tables")
        printf("table        %s: %s of %s\n", json_text(entry, "name"), json_text(entry, "used"),
               json_text(entry, "capacity"));
    FOR_EACH_ENTRY (entry, status, "owners")
        print_owner(entry);
    FOR_EACH_ENTRY (entry, status, "warnings")
        printf("warning      %s\n", json_object_get_string(entry));
}

static void add_warning(struct json_object *warnings, const char *message, const char *fix)
{
    AUTO_FREE char *text = fix ? xasprintf("%s; fix: %s", message, fix) : xstrdup(message);

    json_object_array_add(warnings, json_object_new_string(text));
}

static void add_warnings(struct json_object *status, const struct plan *plan,
                         const struct proof *proof)
{
    AUTO(drift_free) struct drift drift = drift_find(plan);
    AUTO_FREE char *watchdog = watchdog_warning(plan);
    struct json_object *warnings = json_add_array(status, "warnings");

    json_add_text(status, "files", drift_word(drift.state));
    if (watchdog)
        add_warning(warnings, watchdog, NULL);
    if (proof->miscalibrated)
        add_warning(warnings, MISCALIBRATED, MISCALIBRATED_ADVICE);
    if (drift.fix)
        add_warning(warnings, drift.message, drift.fix);
}

int status_print(const struct gate *gate, const struct proof *proof, bool json)
{
    struct json_object *status = json_object_new_object();

    account_names_limit(NAMES_PATIENCE_MS);
    add_policy(status, gate);
    add_hooks(status, proof);
    json_add_bool(status, "idle", gate_is_idle(gate));
    add_perf(status, gate);
    int error = add_activity(status, gate) ?: add_tables(status, gate);

    add_warnings(status, &gate->plan, proof);
    if (!error && json)
        json_print(json_object_get(status));
    else if (!error)
        print_text(status);
    json_object_put(status);
    return error;
}
