/* Binds each grant's rules to its subject, once for each kind of CPU. */
#include "compile/resolve.h"

#include "compile/monitors.h"
#include "compile/own_rules.h"
#include "compile/profiles.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

#define EVERY_SHARING ((1U << SHARINGS) - 1)

static int resolver_open(struct resolver *resolver, const struct machine *machine,
                         enum purpose purpose, struct plan_draft *draft)
{
    if (machine->one_core_type && purpose == RESOLVE_TO_ENFORCE)
        return failure(BAD_INPUT, "--cpu with a core type is for inspection; leave the type out");
    *resolver = (struct resolver){.machine = machine, .purpose = purpose, .plan = draft};
    resolver->expansions = xcalloc(catalog_get()->profile_count, sizeof(*resolver->expansions));
    snprintf(draft->plan.cpu_id, sizeof(draft->plan.cpu_id), "%s",
             machine->stand_in ? machine->id : "");
    if (!machine->model)
        notice("%s is an unknown CPU model; profiles grant its architectural registers only",
               machine->id);
    if (machine->stand_in && machine->core_count > 1)
        notice("%s is hybrid, so with --cpu profiles grant what both types of core share; "
               "to see one type, check with --cpu %s:p-core or :e-core",
               machine->id, machine->id);
    return 0;
}

static void resolver_close(struct resolver *resolver)
{
    for (size_t i = 0; resolver->expansions && i < catalog_get()->profile_count; i++)
        expansion_free(resolver->machine, &resolver->expansions[i]);
    free(resolver->expansions);
}

/* Whether one profile's rule allows all that another's does. */
static bool covers(const struct plan_rule *wide, const struct plan_rule *narrow)
{
    return wide->msr == narrow->msr && wide->cpu_range >= narrow->cpu_range &&
           (!narrow->writable || (wide->writable && wide->keep == narrow->keep &&
                                  !wide->bound_count && !(narrow->write & ~wide->write)));
}

/* A second rule for a register costs a second lookup in the kernel, so a rule that another covers
 * is dropped. */
static void add_profile_rule(struct rule_list *list, const struct plan_rule *rule)
{
    for (size_t i = 0; i < list->count; i++) {
        if (covers(&list->rules[i], rule))
            return;
        if (covers(rule, &list->rules[i])) {
            list->rules[i] = *rule;
            return;
        }
    }
    *APPEND(list->rules, list->count) = *rule;
}

/* What one grant is to give. */
struct grant {
    struct rule_list own;
    const struct profile **profiles;
    size_t profile_count;
};

static void grant_free(struct grant *grant)
{
    rule_list_free(&grant->own);
    free(grant->profiles);
}

static int add_profile(struct resolver *resolver, struct grant *grant, const char *name,
                       struct place place)
{
    const struct profile *profile = find_profile(name, place);

    if (!profile)
        return BAD_INPUT;
    for (size_t i = 0; i < grant->profile_count; i++) {
        if (grant->profiles[i] == profile)
            return 0;
    }
    *APPEND(grant->profiles, grant->profile_count) = profile;
    report_gaps(resolver->machine, expand_profile(resolver, profile), &grant->own, place);
    return 0;
}

static struct rule_list collect_rules(struct resolver *resolver, const struct grant *grant,
                                      size_t kind)
{
    struct rule_list list = {0};

    for (size_t i = 0; i < grant->profile_count; i++) {
        const struct profile *profile = grant->profiles[i];
        const struct rule_list *rules = &expand_profile(resolver, profile)->lists[kind];

        for (size_t j = 0; j < rules->count; j++) {
            if (!profile->replaceable || !rule_list_has(&grant->own, rules->rules[j].msr))
                add_profile_rule(&list, &rules->rules[j]);
        }
    }
    for (size_t i = 0; i < grant->own.count; i++)
        *APPEND(list.rules, list.count) = grant->own.rules[i];
    return list;
}

/* Makes shared registers read-only, except for the kinds of sharing in `held`, which has one bit
 * for each enum sharing. */
static void protect_shared(struct rule_list *list, unsigned held)
{
    for (size_t i = 0; i < list->count; i++) {
        struct plan_rule *rule = &list->rules[i];

        if (!(held >> rule->sharing & 1)) {
            rule->writable = rule->keep = rule->bound_count = 0;
            rule->write = rule->first_bound = 0;
        }
    }
}

static int bind_grant(struct resolver *resolver, const struct grant *grant,
                      const struct cpuset *cpus, unsigned held)
{
    const struct machine *machine = resolver->machine;
    int status = 0;

    for (size_t kind = 0; kind < machine->kind_count && !status; kind++) {
        struct cpuset of_kind = cpuset_intersection(cpus, &machine->kinds[kind].cpus);
        struct cpuset present = cpuset_intersection(&of_kind, &machine->possible);

        if (!cpuset_count(for_another_machine(resolver) ? &of_kind : &present))
            continue;
        AUTO(rule_list_free) struct rule_list list = collect_rules(resolver, grant, kind);

        protect_shared(&list, held);
        status = plan_bind(resolver->plan, &of_kind, list.rules, list.count);
    }
    return status;
}

static int resolve_account(const struct resolver *resolver, enum subject_kind kind,
                           const char *name, struct account account, struct place place,
                           uint32_t *id)
{
    const char *noun = account_noun(kind);
    int status = account.error;

    *id = account.id;
    if (status == -ENOENT && for_another_machine(resolver)) {
        warning_at(place.file, place.line,
                   "no %s '%.64s' here; it must exist where the policy is loaded", noun, name);
        *id = UNKNOWN_ACCOUNT;
        return 0;
    }
    if (status == -ENOENT)
        return error_at(place.file, place.line, "unknown %s '%.64s'", noun, name);
    return status ? error_at(place.file, place.line, "%.64s is too large for a %s id", name, noun)
                  : 0;
}

static int resolve_grant(struct resolver *resolver, const char *file,
                         const struct policy_grant *written, struct account account)
{
    AUTO(grant_free) struct grant grant = {0};
    struct plan_grant record = {.cpus = written->cpus,
                                .kind = written->kind,
                                .line = written->line,
                                .reserve = written->reserve};
    struct cpuset present = cpuset_intersection(&written->cpus, &resolver->machine->possible);
    int status = resolve_account(resolver, written->kind, written->subject, account,
                                 (struct place){file, written->line}, &record.id);

    plan_add_grant(resolver->plan, &record, written->subject, file);
    if (!cpuset_count(&present) && !for_another_machine(resolver))
        warning_at(file, written->line, "this machine has none of the grant's CPUs");
    if (resolve_own_rules(resolver, file, written, &grant.own))
        status = BAD_INPUT;
    for (size_t i = 0; i < written->profile_count; i++) {
        const struct policy_name *profile = &written->profiles[i];

        if (add_profile(resolver, &grant, profile->name, (struct place){file, profile->line}))
            status = BAD_INPUT;
    }
    return status ? status : bind_grant(resolver, &grant, &written->cpus, EVERY_SHARING);
}

static int resolve_monitor(const struct resolver *resolver, const char *file,
                           const struct policy_monitor *written, struct account account)
{
    struct policy_monitor numbered = *written;
    struct place place = {file, written->line};
    uint32_t uid = 0;
    int status = 0;

    if (written->user_name) {
        status = resolve_account(resolver, SUBJECT_USER, written->user_name, account, place, &uid);
        numbered.user = (struct policy_match){uid, UINT32_MAX};
    }
    if (written->register_name) {
        const struct known_register *reg = find_register(written->register_name, place);

        if (!reg)
            return BAD_INPUT;
        numbered.msr = (struct policy_match){reg->msr, UINT32_MAX};
    }
    const struct plan_monitor monitor = monitor_compile(&numbered);

    plan_add_monitor(resolver->plan, &monitor);
    plan_add_monitor_mention(resolver->plan,
                             plan_mention(resolver->plan, written->user_name, place));
    return status;
}

static int resolve_exempt(const struct resolver *resolver, const char *file,
                          const struct policy_name *written, struct account account)
{
    uint32_t uid = 0;
    int status = resolve_account(resolver, SUBJECT_USER, written->name, account,
                                 (struct place){file, written->line}, &uid);

    plan_add_exempt(resolver->plan, uid);
    plan_add_exempt_mention(resolver->plan, plan_mention(resolver->plan, written->name,
                                                         (struct place){file, written->line}));
    return status;
}

int resolve_policy(const struct policy *policy, const struct accounts *accounts,
                   const struct machine *machine, enum purpose purpose, struct plan *plan)
{
    AUTO(draft_free)
    struct plan_draft draft = {.plan.pause_watchdog = policy->pause_watchdog,
                               .plan.audit_writes = policy->audit_writes};
    AUTO(resolver_close) struct resolver resolver = {0};
    int status = resolver_open(&resolver, machine, purpose, &draft);

    if (status)
        return status;
    snprintf(draft.plan.source, sizeof(draft.plan.source), "%s", policy->path);
    for (size_t i = 0; i < policy->grant_count; i++) {
        if (resolve_grant(&resolver, policy->path, &policy->grants[i], accounts->grants[i]))
            status = BAD_INPUT;
    }
    for (size_t i = 0; i < policy->monitor_count; i++) {
        if (resolve_monitor(&resolver, policy->path, &policy->monitors[i], accounts->monitors[i]))
            status = BAD_INPUT;
    }
    for (size_t i = 0; i < policy->exempt_count; i++) {
        if (resolve_exempt(&resolver, policy->path, &policy->exempt[i], accounts->exempt[i]))
            status = BAD_INPUT;
    }
    if (!status)
        *plan = draft_finish(&draft);
    return status;
}

/* A job can write a shared register only on CPUs where it holds the whole package, module or core
 * that shares it. Holding a package implies its modules, and holding a module implies its cores. So
 * the job's CPUs fall into four parts, by the widest group held, and each part is bound
 * separately. */
static int bind_job(struct resolver *resolver, const struct grant *grant, const struct cpuset *cpus)
{
    static const enum sharing widest_first[] = {SHARED_BY_PACKAGE, SHARED_BY_MODULE, SHARED_BY_CORE,
                                                SHARED_BY_NONE};
    const struct holding holding = machine_holding(resolver->machine, cpus);
    struct cpuset rest = *cpus;
    unsigned held = EVERY_SHARING;
    int status = 0;

    for (size_t i = 0; i < COUNT_OF(widest_first) && !status; i++) {
        struct cpuset part = cpuset_intersection(&rest, &holding.cpus[widest_first[i]]);

        status = bind_grant(resolver, grant, &part, held);
        rest = cpuset_difference(&rest, &part);
        held &= ~(1U << widest_first[i]);
    }
    return status;
}

int resolve_profiles(const struct plan *old, const struct plan_grant *record, const char *profiles,
                     const struct machine *machine, struct plan *next)
{
    AUTO(draft_free) struct plan_draft draft = draft_from(old);
    AUTO(resolver_close) struct resolver resolver = {0};
    AUTO(grant_free) struct grant grant = {0};
    AUTO_FREE char *names = xstrdup(profiles);
    int status = resolver_open(&resolver, machine, RESOLVE_TO_ENFORCE, &draft);

    for (char *rest = names; rest && !status;)
        status = add_profile(&resolver, &grant, strsep(&rest, ","), (struct place){0});
    if (status)
        return status;
    plan_add_grant(&draft, record, "", "");
    status = *record->job ? bind_job(&resolver, &grant, &record->cpus)
                          : bind_grant(&resolver, &grant, &record->cpus, EVERY_SHARING);
    if (!status)
        *next = draft_finish(&draft);
    return status;
}
