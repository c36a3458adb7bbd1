#include "report/inspection.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "cpu/probe/probe.h"
#include "gate/lifecycle.h"
#include "util/account.h"
#include "util/cgroup_tree.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <inttypes.h>
#include <string.h>

static int name_host(struct machine *machine, const char *host)
{
    if (!*host || strlen(host) > MAX_HOST_NAME || host[strcspn(host, "*?[, ")])
        return failure(BAD_INPUT, "--host takes the name of one host, not '%.64s'", host);
    snprintf(machine->host, sizeof(machine->host), "%s", host);
    machine->host_given = true;
    return 0;
}

int machine_to_inspect(struct target target, struct machine **machine)
{
    AUTO(plan_free) struct plan live = {0};

    if (!target.cpu && plan_load(LIVE_PLAN_PATH, &live) == 0)
        target.cpu = live.cpu_id;

    int error = machine_open(target.cpu, machine);

    if (error)
        return error;
    if (!(*machine)->stand_in)
        machine_survey(*machine);
    return target.host ? name_host(*machine, target.host) : 0;
}

static int check_cgroups(const struct plan *plan)
{
    for (size_t i = 0; i < plan->grant_count; i++) {
        const struct plan_grant *grant = &plan->grants[i];

        if (grant->cgroup[0] &&
            cgroup_check_grant(grant->cgroup, grant->kind != SUBJECT_CGROUP,
                               (struct place){plan->text + grant->file, grant->line}))
            return BAD_INPUT;
    }
    return 0;
}

int inspection_open_on(const struct policy *policy, struct target target, enum purpose purpose,
                       struct inspection *inspection)
{
    int error = machine_to_inspect(target, &inspection->machine);

    if (error)
        return error;
    if (purpose == RESOLVE_TO_ENFORCE && inspection->machine->stand_in)
        machine_survey(inspection->machine);
    AUTO(accounts_free)
    struct accounts accounts = accounts_look_up_for(policy, target_of(inspection->machine));

    const bool is_for_here = purpose == RESOLVE_TO_ENFORCE ||
                             (!inspection->machine->stand_in && !inspection->machine->host_given);

    error = resolve_policy(policy, &accounts, inspection->machine, purpose, &inspection->plan);
    return error || !is_for_here ? error : check_cgroups(&inspection->plan);
}

int inspection_open(const struct policy *policy, const char *cpu_id, enum purpose purpose,
                    struct inspection *inspection)
{
    return inspection_open_on(policy, (struct target){.cpu = cpu_id}, purpose, inspection);
}

enum purpose purpose_nearest_to_apply(void)
{
    return geteuid() == 0 && msr_driver_is_loaded() ? RESOLVE_TO_ENFORCE : RESOLVE_TO_INSPECT;
}

char *describe_target(struct target target, const struct machine *machine)
{
    char *label = xasprintf("%s%s", machine->id, target.cpu ? strchrnul(target.cpu, ':') : "");

    if (target.host)
        xappend(&label, " as ", "%s", target.host);
    return label;
}

void inspection_close(struct inspection *inspection)
{
    plan_free(&inspection->plan);
    machine_close(&inspection->machine);
}

static int by_register(const void *left, const void *right)
{
    const struct plan_rule *a = left, *b = right;

    return ORDER(a->msr, b->msr) ?: ORDER(a->line, b->line) ?: ORDER(a->origin, b->origin);
}

struct sorted_rules rules_of_bindings(const struct plan *plan, size_t first, size_t end)
{
    struct sorted_rules list = {0};

    for (size_t b = first; b < end; b++) {
        const struct plan_ruleset *ruleset = &plan->rulesets[plan->bindings[b].ruleset];

        for (size_t i = 0; i < ruleset->rule_count; i++)
            *APPEND(list.rules, list.count) = plan->rules[ruleset->first_rule + i];
    }
    if (list.rules)
        qsort(list.rules, list.count, sizeof(*list.rules), by_register);
    return list;
}

void sorted_rules_free(struct sorted_rules *list)
{
    free(list->rules);
}

size_t end_of_section(const struct plan *plan, size_t first)
{
    const struct plan_binding *start = &plan->bindings[first];
    size_t end = first + 1;

    while (end < plan->binding_count && plan->bindings[end].grant == start->grant &&
           memcmp(&plan->bindings[end].cpus, &start->cpus, sizeof(start->cpus)) == 0)
        end++;
    return end;
}

/* An account that only another machine has is known by the name in the policy. */
static char *subject_name(const struct plan *plan, const struct plan_grant *grant)
{
    if (grant->kind == SUBJECT_CGROUP)
        return printable(grant->cgroup);
    if (grant->id == UNKNOWN_ACCOUNT)
        return printable(plan->text + grant->name);
    return account_name(grant->kind, grant->id);
}

char *describe_within(uint32_t kind, const char *noun, const char *name, const char *cgroup)
{
    AUTO_FREE char *path = printable(cgroup);
    char *text = xasprintf("%s %s", noun, name);

    if (*cgroup && kind != SUBJECT_CGROUP)
        xappend(&text, " in cgroup ", "%s", path);
    return text;
}

char *describe_subject(const struct plan *plan, const struct plan_grant *grant)
{
    AUTO_FREE char *name = subject_name(plan, grant);

    return describe_within(grant->kind, account_noun(grant->kind), name, grant->cgroup);
}

char *describe_grant_source(const struct plan *plan, const struct plan_grant *grant)
{
    AUTO_FREE char *file = printable(grant->line ? plan->text + grant->file : plan->source);

    if (grant->job[0])
        return xasprintf("job %s", grant->job);
    return grant->line ? xasprintf("%s:%u", file, grant->line) : xstrdup(file);
}

char *describe_other_cgroup(const struct plan *plan, const struct plan_grant *grant,
                            const struct identity *who)
{
    AUTO_FREE char *source = describe_grant_source(plan, grant);
    AUTO_FREE char *wanted = printable(grant->cgroup), *actual = printable(who->cgroup);

    return xasprintf("the grant of %s holds only in control group %s%s%s", source, wanted,
                     *actual ? ", and not in " : "", actual);
}

char *exempt_name(uint32_t uid)
{
    return uid == UNKNOWN_ACCOUNT ? xstrdup("(unknown here)") : account_name(SUBJECT_USER, uid);
}

char *describe_origin(const struct plan *plan, const struct plan_rule *rule)
{
    AUTO_FREE char *origin = printable(plan->text + rule->origin);
    const char *profile = plan_site_profile_of(plan, rule);

    if (profile)
        return xasprintf("profile %s, %s:%u", profile, origin, rule->line);
    return rule->line ? xasprintf("%s:%u", origin, rule->line) : xstrdup(origin);
}

static unsigned high_bit(const struct bound *bound)
{
    return 63 - (unsigned)__builtin_clzll(bound->mask);
}

char *describe_access(const struct plan *plan, const struct plan_rule *rule)
{
    if (!rule->writable)
        return xstrdup("read");

    bool any = rule->write == UINT64_MAX;
    char *text = any ? xstrdup("write any") : xasprintf("write 0x%" PRIx64, rule->write);

    if (rule->keep && !any)
        xappend(&text, ", ", "others keep");
    if (rule->must_set)
        xappend(&text, ", ", "set 0x%" PRIx64, rule->must_set);
    for (size_t i = 0; i < rule->bound_count; i++) {
        const struct bound *bound = &plan->bounds[rule->first_bound + i];

        xappend(&text, ", ", "bits %llu-%u in %llu..%llu", bound->shift, high_bit(bound),
                bound->min, bound->max);
    }
    return text;
}

static void json_add_account(struct json_object *object, enum subject_kind kind, uint32_t id,
                             const char *name)
{
    json_add_text(object, "kind", account_noun(kind));
    if (id != UNKNOWN_ACCOUNT && kind != SUBJECT_CGROUP)
        json_add_number(object, "id", id);
    json_add_text(object, "name", name);
}

void json_add_exempt(struct json_object *object, uint32_t uid)
{
    AUTO_FREE char *name = exempt_name(uid);

    json_add_account(object, SUBJECT_USER, uid, name);
}

void json_add_grantee(struct json_object *object, const struct plan *plan,
                      const struct plan_grant *grant)
{
    AUTO_FREE char *name = subject_name(plan, grant);

    json_add_account(object, grant->kind, grant->id, name);
    if (grant->cgroup[0])
        json_add_text(object, "cgroup", grant->cgroup);
}

void json_add_subject(struct json_object *object, const struct plan *plan,
                      const struct plan_binding *binding)
{
    const struct plan_grant *grant = grant_of(plan, binding);
    AUTO_FREE char *cpus = cpuset_format(&binding->cpus);

    json_add_grantee(object, plan, grant);
    json_add_text(object, "cpus", cpus);
    json_add_mention(object, plan, (struct plan_mention){grant->name, grant->file, grant->line});
    if (grant->job[0])
        json_add_text(object, "job", grant->job);
}

void json_add_mention(struct json_object *object, const struct plan *plan,
                      struct plan_mention mention)
{
    json_add_text(object, "file", plan->text + mention.file);
    json_add_number(object, "line", mention.line);
}

void json_add_skipped(struct json_object *object, const struct plan *plan)
{
    struct json_object *list = json_add_array(object, "skipped");

    for (size_t i = 0; i < plan->skipped_count; i++) {
        const struct plan_skipped *skipped = &plan->skipped[i];
        struct json_object *item = json_append_object(list);

        json_add_account(item, skipped->kind, UNKNOWN_ACCOUNT, plan->text + skipped->mention.name);
        json_add_mention(item, plan, skipped->mention);
        json_add_text(item, "reason",
                      skipped->reason == SKIPPED_UNRESOLVED ? "unresolved" : "when");
    }
}

void json_add_rule(struct json_object *object, const struct inspection *inspection,
                   const struct plan_rule *rule)
{
    AUTO_FREE char *name = register_name(inspection->machine, rule->msr);
    AUTO_FREE char *danger = describe_danger(inspection->machine, rule);
    const char *profile = plan_site_profile_of(&inspection->plan, rule);

    json_add_hex(object, "msr", rule->msr);
    if (name)
        json_add_text(object, "name", name);
    json_add_text(object, "origin", inspection->plan.text + rule->origin);
    json_add_number(object, "line", rule->line);
    if (profile)
        json_add_text(object, "profile", profile);
    if (danger)
        json_add_text(object, "unsafe", danger);
    json_add_bool(object, "writable", rule->writable);
    if (!rule->writable)
        return;
    json_add_hex(object, "write", rule->write);
    json_add_text(object, "others", rule->keep ? "keep" : "zero");
    json_add_hex(object, "set", rule->must_set);

    struct json_object *bounds = json_add_array(object, "bounds");

    for (size_t i = 0; i < rule->bound_count; i++) {
        const struct bound *bound = &inspection->plan.bounds[rule->first_bound + i];
        struct json_object *item = json_append_object(bounds);

        json_add_number(item, "low_bit", bound->shift);
        json_add_number(item, "high_bit", high_bit(bound));
        json_add_hex(item, "min", bound->min);
        json_add_hex(item, "max", bound->max);
    }
}
