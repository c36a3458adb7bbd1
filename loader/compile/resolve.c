/* Binds each grant's rules to its subject, once for each kind of CPU. */
#include "compile/resolve.h"

#include "compile/contents.h"
#include "compile/monitors.h"
#include "compile/own_rules.h"
#include "compile/profiles.h"
#include "compile/site_profiles.h"
#include "compile/targets.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>

#define EVERY_SHARING ((1U << SHARINGS) - 1)
#define NOTHING_HELD 0 /* not even the CPU itself */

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

/* Makes shared registers read-only, except for the kinds of sharing in `held`, which has one bit
 * for each enum sharing. */
static void protect_shared(struct rule_list *list, unsigned held)
{
    for (size_t i = 0; i < list->count; i++) {
        struct plan_rule *rule = &list->rules[i];

        if (!(held >> rule->sharing & 1)) {
            rule->writable = rule->keep = rule->bound_count = 0;
            rule->write = rule->must_set = rule->first_bound = 0;
        }
    }
}

/* On a CPU that a job does not hold, another user may run the counters. A register that the catalog
 * does not know could be one of them. */
static void drop_counters(const struct machine *machine, struct rule_list *list)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct known_register *reg = machine_register(machine, list->rules[i].msr);

        if (reg && !reg->type->role && !reg->type->about_counters)
            list->rules[kept++] = list->rules[i];
    }
    list->count = kept;
}

static int bind_grant(struct resolver *resolver, const struct contents *contents,
                      const struct cpuset *cpus, unsigned held)
{
    const struct machine *machine = resolver->machine;
    int status = 0;

    for (size_t kind = 0; kind < machine->kind_count && !status; kind++) {
        struct cpuset of_kind = cpuset_intersection(cpus, &machine->kinds[kind].cpus);
        struct cpuset present = cpuset_intersection(&of_kind, &machine->possible);

        if (!cpuset_count(for_another_machine(resolver) ? &of_kind : &present))
            continue;
        AUTO(rule_list_free) struct rule_list list = contents_rules(resolver, contents, kind);

        protect_shared(&list, held);
        if (held == NOTHING_HELD)
            drop_counters(machine, &list);
        status = plan_bind(resolver->plan, &of_kind, list.rules, list.count);
    }
    return status;
}

static char *describe_absence(enum subject_kind kind, const char *name, int error)
{
    if (error == -ETIMEDOUT)
        return xasprintf("the directory service did not answer in time for %s '%.64s'",
                         account_noun(kind), name);
    return xasprintf("unknown %s '%.64s'", account_noun(kind), name);
}

static int resolve_account(const struct resolver *resolver, enum subject_kind kind,
                           const char *name, struct account account, struct place place,
                           uint32_t *id)
{
    const char *noun = account_noun(kind);

    *id = account.id;
    if (!account.error)
        return 0;
    if (!account_is_absent(account))
        return error_at(place.file, place.line, "%.64s is too large for a %s id", name, noun);
    if (for_another_machine(resolver)) {
        caveat_at(place.file, place.line,
                  "no %s '%.64s' here; it must exist where the policy is loaded", noun, name);
        *id = UNKNOWN_ACCOUNT;
        return 0;
    }
    AUTO_FREE char *absence = describe_absence(kind, name, account.error);

    return error_at(place.file, place.line, "%s", absence);
}

static void skip_grant(struct plan_draft *draft, const struct policy_grant *written,
                       enum skip_reason reason)
{
    const struct place place = {written->file, written->line};

    plan_add_skipped(draft, (struct plan_skipped){plan_mention(draft, written->subject, place),
                                                  written->kind, reason});
}

/* Of a grant for other machines, all is checked that would be wrong on any machine. */
static int check_foreign_grant(const struct resolver *resolver, const struct policy_grant *written,
                               struct account account)
{
    uint32_t id;
    int status = account_is_absent(account)
                     ? 0
                     : resolve_account(resolver, written->kind, written->subject, account,
                                       (struct place){written->file, written->line}, &id);

    skip_grant(resolver->plan, written, SKIPPED_BY_CONDITION);
    status = check_register_names(written->file, written->rules, written->rule_count) ?: status;
    return check_profile_names(&resolver->plan->plan, written->profiles, written->profile_count)
               ?: status;
}

static int gather_contents(struct resolver *resolver, const struct policy_grant *written,
                           struct contents *contents)
{
    struct cpuset present = cpuset_intersection(&written->cpus, &resolver->machine->possible);

    if (!cpuset_count(&present) && !for_another_machine(resolver))
        warning_at(written->file, written->line, "this machine has none of the grant's CPUs");
    int status = resolve_own_rules(resolver, written, &contents->own);

    for (size_t i = 0; i < written->profile_count; i++) {
        const struct policy_name *profile = &written->profiles[i];

        if (contents_add_profile(resolver, contents, profile->name,
                                 (struct place){written->file, profile->line}))
            status = BAD_INPUT;
    }
    contents_report_gaps(resolver, contents);
    return status;
}

/* The rules are still checked, so that the account's arrival cannot make the policy invalid. */
static int skip_unresolved(struct resolver *resolver, const struct policy_grant *written,
                           struct account account)
{
    AUTO(contents_free) struct contents contents = {0};
    AUTO_FREE char *absence = describe_absence(written->kind, written->subject, account.error);

    warning_at(written->file, written->line,
               "%s; this optional grant is left out until an `apply` finds it", absence);
    skip_grant(resolver->plan, written, SKIPPED_UNRESOLVED);
    return gather_contents(resolver, written, &contents);
}

static int resolve_grant(struct resolver *resolver, const struct policy_grant *written,
                         struct account account)
{
    if (!applies_here(resolver, &written->when))
        return check_foreign_grant(resolver, written, account);
    const bool may_be_absent = written->optional && account_is_absent(account);

    if (may_be_absent && !for_another_machine(resolver))
        return skip_unresolved(resolver, written, account);
    AUTO(contents_free) struct contents contents = {0};
    struct plan_grant record = {.cpus = written->cpus,
                                .kind = written->kind,
                                .id = UNKNOWN_ACCOUNT,
                                .line = written->line,
                                .reserve = written->reserve};
    int status = may_be_absent
                     ? 0
                     : resolve_account(resolver, written->kind, written->subject, account,
                                       (struct place){written->file, written->line}, &record.id);

    memcpy(record.cgroup, written->cgroup, sizeof(record.cgroup));
    plan_add_grant(resolver->plan, &record, written->subject, written->file);
    status = gather_contents(resolver, written, &contents) ?: status;
    return status ? status : bind_grant(resolver, &contents, &written->cpus, EVERY_SHARING);
}

static int resolve_monitor(const struct resolver *resolver, const struct policy_monitor *written,
                           struct account account)
{
    struct policy_monitor numbered = *written;
    struct place place = {written->file, written->line};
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

static int resolve_exempt(const struct resolver *resolver, const struct policy_name *written,
                          struct account account)
{
    uint32_t uid = 0;
    int status = resolve_account(resolver, SUBJECT_USER, written->name, account,
                                 (struct place){written->file, written->line}, &uid);

    plan_add_exempt(resolver->plan, uid);
    plan_add_exempt_mention(
        resolver->plan,
        plan_mention(resolver->plan, written->name, (struct place){written->file, written->line}));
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
    warn_of_idle_patterns(policy, machine->host);
    status = resolve_site_profiles(&resolver, policy);
    for (size_t i = 0; i < policy->grant_count; i++) {
        if (resolve_grant(&resolver, &policy->grants[i], accounts->grants[i]))
            status = BAD_INPUT;
    }
    for (size_t i = 0; i < policy->monitor_count; i++) {
        if (resolve_monitor(&resolver, &policy->monitors[i], accounts->monitors[i]))
            status = BAD_INPUT;
    }
    for (size_t i = 0; i < policy->exempt_count; i++) {
        if (resolve_exempt(&resolver, &policy->exempt[i], accounts->exempt[i]))
            status = BAD_INPUT;
    }
    if (!status)
        *plan = draft_finish(&draft);
    return status;
}

/* A job can write a shared register only on CPUs where it holds the whole group that shares it.
 * Holding a group implies holding the narrower ones in it. So the job's CPUs fall into parts, by
 * the widest group held, and each part is bound separately. */
static int bind_job(struct resolver *resolver, const struct contents *contents,
                    const struct cpuset *cpus)
{
    static const enum sharing widest_first[] = {SHARED_BY_PACKAGE, SHARED_BY_DIE,  SHARED_BY_L3,
                                                SHARED_BY_MODULE,  SHARED_BY_CORE, SHARED_BY_NONE};
    const struct holding holding = machine_holding(resolver->machine, cpus);
    struct cpuset rest = *cpus;
    unsigned held = EVERY_SHARING;
    int status = 0;

    for (size_t i = 0; i < COUNT_OF(widest_first) && !status; i++) {
        struct cpuset part = cpuset_intersection(&rest, &holding.cpus[widest_first[i]]);

        status = bind_grant(resolver, contents, &part, held);
        rest = cpuset_difference(&rest, &part);
        held &= ~(1U << widest_first[i]);
    }
    return status;
}

int resolve_job(const struct plan *old, const struct plan_grant *record, const char *profiles,
                const struct cpuset *read_cpus, const struct machine *machine, struct plan *next)
{
    AUTO(draft_free) struct plan_draft draft = draft_from(old);
    AUTO(resolver_close) struct resolver resolver = {0};
    AUTO(contents_free) struct contents contents = {0};
    AUTO_FREE char *names = xstrdup(profiles);
    int status = resolver_open(&resolver, machine, RESOLVE_TO_ENFORCE, &draft);

    for (char *rest = names; rest && !status;)
        status = contents_add_profile(&resolver, &contents, strsep(&rest, ","), (struct place){0});
    if (status)
        return status;
    contents_report_gaps(&resolver, &contents);
    if (!contents.own.count && !contents.built_in_count)
        notice("profile %s has nothing for this machine", profiles);
    plan_add_grant(&draft, record, "", "");
    status = *record->job ? bind_job(&resolver, &contents, &record->cpus)
                          : bind_grant(&resolver, &contents, &record->cpus, EVERY_SHARING);
    const struct cpuset outside = cpuset_difference(read_cpus, &record->cpus);

    if (!status)
        status = bind_grant(&resolver, &contents, &outside, NOTHING_HELD);
    if (!status)
        *next = draft_finish(&draft);
    return status;
}

int resolve_profiles(const struct plan *old, const struct plan_grant *record, const char *profiles,
                     const struct machine *machine, struct plan *next)
{
    return resolve_job(old, record, profiles, &(struct cpuset){0}, machine, next);
}

struct plan resolve_offers(const struct plan *plan, struct words names,
                           const struct machine *machine)
{
    struct plan view = *plan;

    view.grant_count = view.binding_count = view.ruleset_count = view.rule_count = 0;
    view.bound_count = view.exempt_count = view.monitor_count = view.kept_count = 0;
    view.pause_watchdog = view.audit_writes = false;
    AUTO(draft_free) struct plan_draft draft = draft_from(&view);
    AUTO(resolver_close) struct resolver resolver = {0};
    AUTO(messages_free) struct messages ignored = {0};

    messages_hold(&ignored);
    resolver_open(&resolver, machine, RESOLVE_TO_INSPECT, &draft);
    for (uint32_t i = 0; i < names.count; i++) {
        const struct plan_grant offer = {.cpus = cpuset_all(), .kind = SITE_PROFILE, .id = i};
        AUTO(contents_free) struct contents contents = {0};

        if (contents_add_profile(&resolver, &contents, names.items[i], (struct place){0}) ||
            (!contents.own.count && !contents.built_in_count))
            continue;
        plan_add_grant(&draft, &offer, names.items[i], "");
        bind_grant(&resolver, &contents, &offer.cpus, EVERY_SHARING);
    }
    messages_release(&ignored);
    return draft_finish(&draft);
}
