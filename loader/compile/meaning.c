#include "compile/meaning.h"

#include "compile/monitors.h"
#include "compile/pmu_needs.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/order.h"

#include <errno.h>
#include <string.h>

/* One rule of one binding. */
struct placed_rule {
    const struct allowance *allowance;
    const struct cpuset *cpus;
};

static int by_allowance(const void *left, const void *right)
{
    const struct placed_rule *a = left, *b = right;

    return allowance_order(a->allowance, b->allowance);
}

struct draft_permit {
    const struct allowance *allowance;
    struct cpuset cpus;
};

/* Takes the sorted rules of one register. A permit gives up a CPU only to one that still has it, so
 * of two that cover each other one stays. */
static void add_permits(struct meaning *meaning, struct subject *subject,
                        const struct placed_rule *rules, size_t rule_count)
{
    AUTO_FREE struct draft_permit *drafts = NULL;
    size_t count = 0;

    for (size_t i = 0; i < rule_count; i++) {
        if (!i || by_allowance(&rules[i - 1], &rules[i]))
            APPEND(drafts, count)->allowance = rules[i].allowance;
        drafts[count - 1].cpus = cpuset_union(&drafts[count - 1].cpus, rules[i].cpus);
    }
    for (size_t i = 0; i < count; i++) {
        struct draft_permit *draft = &drafts[i];

        for (size_t other = count; other-- && !cpuset_is_empty(&draft->cpus);) {
            if (other != i && allowance_covers(drafts[other].allowance, draft->allowance))
                draft->cpus = cpuset_difference(&draft->cpus, &drafts[other].cpus);
        }
        if (!cpuset_is_empty(&draft->cpus))
            *APPEND(subject->permits, subject->permit_count) =
                (struct permit){draft->allowance, cpuset_store(&meaning->cpusets, &draft->cpus)};
    }
}

/* Only root can read how many boxes there are, and only on the machine itself. */
static bool is_further_box(const struct meaning *meaning, const struct plan_rule *rule)
{
    return meaning->ranges == RANGES_AS_WRITTEN &&
           (rule->in_table || (rule->if_present && rule->counter));
}

/* Fills in all that follows from the subject's bindings. */
static void complete_subject(struct meaning *meaning, struct subject *subject)
{
    AUTO_FREE struct placed_rule *rules = NULL;
    struct cpuset opens = {0};
    size_t count = 0;

    for (size_t b = 0; b < subject->binding_count; b++) {
        const struct plan_binding *binding = subject->bindings[b];
        const struct plan_ruleset *ruleset = &meaning->plan->rulesets[binding->ruleset];

        opens = cpuset_union(&opens, &binding->cpus);
        for (size_t i = ruleset->first_rule; i < ruleset->first_rule + ruleset->rule_count; i++) {
            if (!is_further_box(meaning, &meaning->plan->rules[i]))
                *APPEND(rules, count) =
                    (struct placed_rule){&meaning->allowances[i], &binding->cpus};
        }
    }
    subject->opens = cpuset_store(&meaning->cpusets, &opens);
    if (!rules)
        return;
    qsort(rules, count, sizeof(*rules), by_allowance);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rules[end].allowance->rule.msr == rules[first].allowance->rule.msr)
            end++;
        add_permits(meaning, subject, &rules[first], end - first);
    }
}

int who_order(const void *left, const void *right)
{
    const struct who *a = left, *b = right;
    int order = ORDER(a->kind, b->kind) ?: ORDER(a->by_name, b->by_name);

    order = order ?: a->by_name ? strcmp(a->name, b->name) : ORDER(a->id, b->id);
    return order ?: strcmp(a->cgroup, b->cgroup);
}

static struct who who_of(uint32_t kind, uint32_t id, const char *name, enum account_key key)
{
    uint64_t number;
    bool by_name =
        key == ACCOUNTS_BY_NAME && *name && parse_number(name, UINT32_MAX, &number) == -EINVAL;

    return (struct who){kind, by_name ? 0 : id, by_name, name, ""};
}

struct keyed_binding {
    struct who who;
    const struct plan_binding *binding;
};

static void add_subjects(struct meaning *meaning, enum account_key key)
{
    const struct plan *plan = meaning->plan;
    AUTO_FREE struct keyed_binding *keyed = xcalloc(plan->binding_count, sizeof(*keyed));
    struct subject *subject = NULL;
    size_t count = 0;

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_grant *grant = grant_of(plan, &plan->bindings[i]);

        if (grant->job[0])
            continue;
        keyed[count] = (struct keyed_binding){
            who_of(grant->kind, grant->id, plan->text + grant->name, key), &plan->bindings[i]};
        keyed[count++].who.cgroup = grant->cgroup;
    }
    qsort(keyed, count, sizeof(*keyed), who_order);
    for (size_t i = 0; i < count; i++) {
        if (!subject || who_order(subject, &keyed[i])) {
            subject = APPEND(meaning->subjects, meaning->subject_count);
            subject->who = keyed[i].who;
        }
        *APPEND(subject->bindings, subject->binding_count) = keyed[i].binding;
    }
    for (size_t i = 0; i < meaning->subject_count; i++)
        complete_subject(meaning, &meaning->subjects[i]);
}

int monitor_order(const void *left, const void *right)
{
    const struct monitor_meaning *a = left, *b = right;

    return strcmp(a->name, b->name);
}

static void add_monitors(struct meaning *meaning, enum account_key key)
{
    const struct plan *plan = meaning->plan;

    meaning->monitors = xcalloc(plan->monitor_count, sizeof(*meaning->monitors));
    meaning->monitor_count = plan->monitor_count;
    for (size_t i = 0; i < plan->monitor_count; i++) {
        const struct plan_monitor *source = &plan->monitors[i];
        struct monitor_unit unit = source->unit;
        const char *name =
            plan->monitor_mention_count ? plan->text + plan->monitor_mentions[i].name : "";
        const struct who user = who_of(SUBJECT_USER, (uint32_t)unit.user.value, name, key);

        unit.user.value = user.id;
        unit.id = unit.tally = unit.after = 0;
        unit.disabled = source->disabled_by_policy;
        meaning->monitors[i] =
            (struct monitor_meaning){source->name, arming_name(plan, source), unit, user, source};
    }
    qsort(meaning->monitors, plan->monitor_count, sizeof(*meaning->monitors), monitor_order);
}

static void add_exempt(struct meaning *meaning, enum account_key key)
{
    const struct plan *plan = meaning->plan;
    struct who *exempt = xcalloc(plan->exempt_count, sizeof(*exempt));

    for (size_t i = 0; i < plan->exempt_count; i++) {
        const char *name =
            plan->exempt_mention_count ? plan->text + plan->exempt_mentions[i].name : "";

        exempt[i] = who_of(SUBJECT_USER, plan->exempt[i], name, key);
    }
    qsort(exempt, plan->exempt_count, sizeof(*exempt), who_order);
    for (size_t i = 0; i < plan->exempt_count; i++) {
        if (!i || who_order(&exempt[i - 1], &exempt[i]))
            exempt[meaning->exempt_count++] = exempt[i];
    }
    meaning->exempt = exempt;
}

struct meaning meaning_of(const struct plan *plan, enum account_key key, enum cpu_ranges ranges)
{
    struct meaning meaning = {
        .plan = plan,
        .ranges = ranges,
        .reserved = plan_cpus_reserved_by(plan, ""),
        .settings = {[SETTING_PAUSE_WATCHDOG] = plan->pause_watchdog,
                     [SETTING_AUDIT_WRITES] = plan->audit_writes},
        .allowances = xcalloc(plan->rule_count, sizeof(struct allowance)),
        .allowance_count = plan->rule_count,
    };

    for (size_t i = 0; i < plan->rule_count; i++)
        meaning.allowances[i] = allowance_of(plan, &plan->rules[i], ranges);
    add_subjects(&meaning, key);
    add_monitors(&meaning, key);
    add_exempt(&meaning, key);
    return meaning;
}

void meaning_free(struct meaning *meaning)
{
    for (size_t i = 0; i < meaning->subject_count; i++) {
        free(meaning->subjects[i].permits);
        free(meaning->subjects[i].bindings);
    }
    for (size_t i = 0; i < meaning->allowance_count; i++)
        allowance_free(&meaning->allowances[i]);
    free(meaning->allowances);
    free(meaning->subjects);
    free(meaning->monitors);
    free(meaning->exempt);
    free(meaning->cpusets.sets);
    *meaning = (struct meaning){0};
}
