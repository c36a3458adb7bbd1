#include "compile/draft.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <string.h>

/* APPEND for an array of the draft's plan, which is const to everyone else. */
#define ADD(draft, array, count, element)                                        \
    do {                                                                         \
        struct plan *own = &(draft)->plan;                                       \
        const __typeof__(*own->array) added = (element);                         \
        char *grown = grow_array((void *)own->array, own->count, sizeof(added)); \
                                                                                 \
        memcpy(grown + own->count++ * sizeof(added), &added, sizeof(added));     \
        own->array = (void *)grown;                                              \
    } while (0)

/* The copy has room up to the next power of two, because grow_array assumes that. */
static void *copy_with_room(const void *elements, size_t count, size_t size)
{
    return count ? memcpy(xcalloc(2 * count, size), elements, count * size) : NULL;
}

struct plan_draft draft_from(const struct plan *plan)
{
    struct plan_draft draft = {.plan = *plan};

#define COPY_ARRAY(array, count) \
    draft.plan.array = copy_with_room(plan->array, plan->count, sizeof(*plan->array));
    PLAN_ARRAYS(COPY_ARRAY)
    return draft;
}

struct plan draft_finish(struct plan_draft *draft)
{
    struct plan plan = draft->plan;

    hash_index_free(&draft->texts);
    hash_index_free(&draft->rulesets);
    *draft = (struct plan_draft){0};
    return plan;
}

void draft_free(struct plan_draft *draft)
{
    struct plan plan = draft_finish(draft);

    plan_free(&plan);
}

static uint32_t append_text(struct plan_draft *draft, const char *text)
{
    size_t offset = draft->plan.text_size, size = strlen(text) + 1;

    for (size_t i = 0; i < size; i++)
        ADD(draft, text, text_size, text[i]);
    return (uint32_t)offset;
}

uint32_t plan_add_text(struct plan_draft *draft, const char *text)
{
    const struct plan *plan = &draft->plan;
    const uint64_t hash = hash_text(text);
    uint32_t offset;

    while (draft->indexed_text_size < plan->text_size) {
        const char *known = plan->text + draft->indexed_text_size;

        hash_index_add(&draft->texts, hash_text(known), (uint32_t)draft->indexed_text_size);
        draft->indexed_text_size += strlen(known) + 1;
    }
    for (size_t cursor = 0; hash_index_next(&draft->texts, hash, &cursor, &offset);) {
        if (strcmp(plan->text + offset, text) == 0)
            return offset;
    }
    return append_text(draft, text);
}

uint32_t plan_add_bounds(struct plan_draft *draft, const struct bound *bounds, size_t count)
{
    size_t first = draft->plan.bound_count;

    for (size_t i = 0; i < count; i++)
        ADD(draft, bounds, bound_count, bounds[i]);
    return count ? (uint32_t)first : 0;
}

void plan_add_exempt(struct plan_draft *draft, uint32_t uid)
{
    ADD(draft, exempt, exempt_count, uid);
}

void plan_add_monitor(struct plan_draft *draft, const struct plan_monitor *monitor)
{
    ADD(draft, monitors, monitor_count, *monitor);
}

void plan_add_kept(struct plan_draft *draft, struct plan_kept kept)
{
    ADD(draft, kept, kept_count, kept);
}

struct plan_mention plan_mention(struct plan_draft *draft, const char *name, struct place place)
{
    uint32_t file = plan_add_text(draft, place.file);

    return (struct plan_mention){plan_add_text(draft, name ? name : ""), file, place.line};
}

void plan_add_exempt_mention(struct plan_draft *draft, struct plan_mention mention)
{
    ADD(draft, exempt_mentions, exempt_mention_count, mention);
}

void plan_add_monitor_mention(struct plan_draft *draft, struct plan_mention mention)
{
    ADD(draft, monitor_mentions, monitor_mention_count, mention);
}

void plan_add_skipped(struct plan_draft *draft, struct plan_skipped skipped)
{
    ADD(draft, skipped, skipped_count, skipped);
}

void plan_add_profile_part(struct plan_draft *draft, struct plan_profile_part part)
{
    ADD(draft, profile_parts, profile_part_count, part);
}

void plan_add_profile_rule(struct plan_draft *draft, struct plan_rule rule,
                           const struct bound *bounds)
{
    rule.first_bound = rule.bound_count ? (uint32_t)draft->plan.profile_bound_count : 0;
    for (size_t i = 0; i < rule.bound_count; i++)
        ADD(draft, profile_bounds, profile_bound_count, bounds[i]);
    ADD(draft, profile_rules, profile_rule_count, rule);
}

void plan_add_profile(struct plan_draft *draft, struct plan_profile profile)
{
    ADD(draft, profiles, profile_count, profile);
}

void plan_add_grant(struct plan_draft *draft, const struct plan_grant *grant, const char *name,
                    const char *file)
{
    struct plan_grant named = *grant;

    named.file = plan_add_text(draft, file);
    named.name = plan_add_text(draft, name);
    ADD(draft, grants, grant_count, named);
}

void plan_add_binding(struct plan_draft *draft, const struct cpuset *cpus, uint32_t ruleset)
{
    const struct plan_binding binding = {*cpus, (uint32_t)draft->plan.grant_count - 1, ruleset};

    ADD(draft, bindings, binding_count, binding);
}

/* Within one register, writable rules come first, in the order given. */
static int compare_rule_pointers(const void *left, const void *right)
{
    const struct plan_rule *a = *(const struct plan_rule *const *)left;
    const struct plan_rule *b = *(const struct plan_rule *const *)right;

    if (a->msr != b->msr)
        return ORDER(a->msr, b->msr);
    if (a->writable != b->writable)
        return b->writable - a->writable;
    return a < b ? -1 : 1;
}

static bool same_effect(const struct plan *plan, const struct plan_rule *a,
                        const struct plan_rule *b)
{
    return a->msr == b->msr && a->write == b->write && a->must_set == b->must_set &&
           a->writable == b->writable && a->keep == b->keep && a->role == b->role &&
           a->counter == b->counter && a->sharing == b->sharing &&
           a->bound_count == b->bound_count &&
           (!a->bound_count || memcmp(&plan->bounds[a->first_bound], &plan->bounds[b->first_bound],
                                      a->bound_count * sizeof(struct bound)) == 0);
}

static bool ruleset_equals(const struct plan *plan, const struct plan_ruleset *ruleset,
                           const struct plan_rule *rules, size_t count)
{
    if (ruleset->rule_count != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct plan_rule *stored = &plan->rules[ruleset->first_rule + i];

        if (!same_effect(plan, stored, &rules[i]) || stored->origin != rules[i].origin ||
            stored->line != rules[i].line)
            return false;
    }
    return true;
}

static uint64_t hash_rules(const struct plan_rule *rules, size_t count)
{
    uint64_t hash = 0;

    for (const struct plan_rule *rule = rules; count--; rule++) {
        hash = hash_mix(hash_mix(hash, rule->msr), rule->write);
        hash = hash_mix(hash_mix(hash, rule->origin), rule->line);
    }
    return hash;
}

/* The index of the ruleset with these rules, or the count of rulesets if there is none. */
static uint32_t find_ruleset(struct plan_draft *draft, const struct plan_rule *rules, size_t count)
{
    const struct plan *plan = &draft->plan;
    const uint64_t hash = hash_rules(rules, count);
    uint32_t index;

    for (index = (uint32_t)draft->rulesets.count; index < plan->ruleset_count; index++) {
        const struct plan_ruleset *ruleset = &plan->rulesets[index];
        const struct plan_rule *first =
            ruleset->rule_count ? &plan->rules[ruleset->first_rule] : NULL;

        hash_index_add(&draft->rulesets, hash_rules(first, ruleset->rule_count), index);
    }
    for (size_t cursor = 0; hash_index_next(&draft->rulesets, hash, &cursor, &index);) {
        if (ruleset_equals(plan, &plan->rulesets[index], rules, count))
            return index;
    }
    return (uint32_t)plan->ruleset_count;
}

static int bind_ruleset(struct plan_draft *draft, const struct cpuset *cpus,
                        const struct plan_rule *rules, size_t count)
{
    const struct plan *plan = &draft->plan;
    const struct plan_grant *grant = &plan->grants[plan->grant_count - 1];
    uint32_t index = find_ruleset(draft, rules, count);

    if (index >= MAX_RULESETS || plan->binding_count >= MAX_BINDINGS)
        return error_at(grant->job[0] ? grant->job : plan->text + grant->file, grant->line,
                        "too many grants: the limits are %d sets of rules and %d uses",
                        MAX_RULESETS, MAX_BINDINGS);
    if (index == plan->ruleset_count) {
        const struct plan_ruleset ruleset = {(uint32_t)plan->rule_count, (uint32_t)count};

        ADD(draft, rulesets, ruleset_count, ruleset);
        for (size_t i = 0; i < count; i++)
            ADD(draft, rules, rule_count, rules[i]);
    }
    plan_add_binding(draft, cpus, index);
    return 0;
}

/* A ruleset holds one rule for each register, and the masks of two rules must not be combined. So a
 * register's second rule goes into a second ruleset, and so on. */
int plan_bind(struct plan_draft *draft, const struct cpuset *cpus, const struct plan_rule *rules,
              size_t count)
{
    const struct plan *plan = &draft->plan;
    AUTO_FREE const struct plan_rule **pending = xcalloc(count, sizeof(void *));
    AUTO_FREE struct plan_rule *layer = xcalloc(count, sizeof(*layer));
    int error;

    for (size_t i = 0; i < count; i++)
        pending[i] = &rules[i];
    qsort(pending, count, sizeof(void *), compare_rule_pointers);
    for (size_t i = MAX_RULES_PER_REGISTER; i < count; i++) {
        if (pending[i]->msr == pending[i - MAX_RULES_PER_REGISTER]->msr)
            return error_at(plan->text + pending[i]->origin, pending[i]->line,
                            "one grant has more than %d rules for register 0x%x",
                            MAX_RULES_PER_REGISTER, pending[i]->msr);
    }
    do {
        size_t taken = 0, left = 0;

        for (size_t i = 0; i < count; i++) {
            if (!taken || layer[taken - 1].msr != pending[i]->msr)
                layer[taken++] = *pending[i];
            else if (pending[i]->writable && !same_effect(plan, &layer[taken - 1], pending[i]))
                pending[left++] = pending[i];
        }
        error = bind_ruleset(draft, cpus, layer, taken);
        count = left;
    } while (count && !error);
    return error;
}

/* `origins` maps each offset in from->text to the offset of the same text in the draft, plus one. 0
 * means that the text has not been copied yet. `copies` does the same for rulesets, so that one
 * which many bindings share, and its bounds, are copied once. */
static int copy_binding(struct plan_draft *draft, const struct plan *from,
                        const struct plan_binding *binding, uint32_t *origins, uint32_t *copies)
{
    if (copies[binding->ruleset] && draft->plan.binding_count < MAX_BINDINGS) {
        plan_add_binding(draft, &binding->cpus, copies[binding->ruleset] - 1);
        return 0;
    }
    const struct plan_ruleset *ruleset = &from->rulesets[binding->ruleset];
    AUTO_FREE struct plan_rule *rules = xcalloc(ruleset->rule_count, sizeof(*rules));

    for (size_t i = 0; i < ruleset->rule_count; i++) {
        struct plan_rule *rule = &rules[i];

        *rule = from->rules[ruleset->first_rule + i];
        if (!origins[rule->origin])
            origins[rule->origin] = plan_add_text(draft, from->text + rule->origin) + 1;
        rule->origin = origins[rule->origin] - 1;
        if (rule->bound_count)
            rule->first_bound =
                plan_add_bounds(draft, &from->bounds[rule->first_bound], rule->bound_count);
    }
    int error = bind_ruleset(draft, &binding->cpus, rules, ruleset->rule_count);

    if (!error)
        copies[binding->ruleset] = draft->plan.bindings[draft->plan.binding_count - 1].ruleset + 1;
    return error;
}

int plan_copy_grants(struct plan_draft *draft, const struct plan *from, grant_filter *wanted,
                     const void *context)
{
    AUTO_FREE uint32_t *origins = xcalloc(from->text_size, sizeof(*origins));
    AUTO_FREE uint32_t *copies = xcalloc(from->ruleset_count, sizeof(*copies));
    size_t next = 0;
    int error = 0;

    for (size_t i = 0; i < from->grant_count && !error; i++) {
        const struct plan_grant *grant = &from->grants[i];
        bool copied = wanted(grant, context);

        if (copied)
            plan_add_grant(draft, grant, from->text + grant->name, from->text + grant->file);
        for (; next < from->binding_count && from->bindings[next].grant == i; next++) {
            if (copied && !error)
                error = copy_binding(draft, from, &from->bindings[next], origins, copies);
        }
    }
    return error;
}
