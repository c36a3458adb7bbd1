/* Building and editing a plan. */
#include "compile/plan.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"
#include "util/report.h"

#include <string.h>

void plan_free(struct plan *plan)
{
    free(plan->rules);
    free(plan->bounds);
    free(plan->rulesets);
    free(plan->bindings);
    free(plan->monitors);
    free(plan->kept);
    free(plan->text);
    *plan = (struct plan){0};
}

uint32_t plan_add_text(struct plan *plan, const char *text)
{
    size_t offset = 0;

    for (; offset < plan->text_size; offset += strlen(plan->text + offset) + 1) {
        if (strcmp(plan->text + offset, text) == 0)
            return (uint32_t)offset;
    }
    do
        *APPEND(plan->text, plan->text_size) = *text;
    while (*text++);
    return (uint32_t)offset;
}

uint32_t plan_add_bounds(struct plan *plan, const struct bound *bounds, size_t count)
{
    size_t first = plan->bound_count;

    for (size_t i = 0; i < count; i++)
        *APPEND(plan->bounds, plan->bound_count) = bounds[i];
    return count ? (uint32_t)first : 0;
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

static int bind_ruleset(struct plan *plan, struct plan_binding binding,
                        const struct plan_rule *rules, size_t count)
{
    size_t index = 0;

    while (index < plan->ruleset_count &&
           !ruleset_equals(plan, &plan->rulesets[index], rules, count))
        index++;
    if (index >= MAX_RULESETS || plan->binding_count >= MAX_BINDINGS)
        return error_at(binding.job[0] ? binding.job : plan->source, binding.line,
                        "too many grants: the limits are %d sets of rules and %d uses",
                        MAX_RULESETS, MAX_BINDINGS);
    if (index == plan->ruleset_count) {
        *APPEND(plan->rulesets, plan->ruleset_count) =
            (struct plan_ruleset){(uint32_t)plan->rule_count, (uint32_t)count};
        for (size_t i = 0; i < count; i++)
            *APPEND(plan->rules, plan->rule_count) = rules[i];
    }
    binding.ruleset = (uint32_t)index;
    *APPEND(plan->bindings, plan->binding_count) = binding;
    return 0;
}

/* Masks are never combined, so a register's second rule goes into a second ruleset, and so on. */
int plan_bind(struct plan *plan, const struct plan_binding *binding, const struct plan_rule *rules,
              size_t count)
{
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
        error = bind_ruleset(plan, *binding, layer, taken);
        count = left;
    } while (count && !error);
    return error;
}

void plan_add_exempt(struct plan *plan, uint32_t uid)
{
    *APPEND(plan->bindings, plan->binding_count) =
        (struct plan_binding){.kind = SUBJECT_EXEMPT, .id = uid};
}

bool plan_exempts(const struct plan *plan, uint32_t uid)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        if (plan->bindings[i].kind == SUBJECT_EXEMPT && plan->bindings[i].id == uid)
            return true;
    }
    return false;
}

int plan_copy_binding(struct plan *plan, const struct plan *from,
                      const struct plan_binding *binding)
{
    if (binding->kind == SUBJECT_EXEMPT) {
        plan_add_exempt(plan, binding->id);
        return 0;
    }
    const struct plan_ruleset *ruleset = &from->rulesets[binding->ruleset];
    AUTO_FREE struct plan_rule *rules = xcalloc(ruleset->rule_count, sizeof(*rules));

    for (size_t i = 0; i < ruleset->rule_count; i++) {
        struct plan_rule *rule = &rules[i];

        *rule = from->rules[ruleset->first_rule + i];
        rule->origin = plan_add_text(plan, from->text ? from->text + rule->origin : "");
        if (rule->bound_count)
            rule->first_bound =
                plan_add_bounds(plan, &from->bounds[rule->first_bound], rule->bound_count);
    }
    return bind_ruleset(plan, *binding, rules, ruleset->rule_count);
}

int plan_remove_job(struct plan *plan, const char *job)
{
    struct plan old = *plan;
    int error = 0;

    plan->rules = NULL, plan->bounds = NULL, plan->rulesets = NULL, plan->bindings = NULL;
    plan->rule_count = plan->bound_count = plan->ruleset_count = plan->binding_count = 0;
    plan->text = NULL, plan->text_size = 0;
    for (size_t i = 0; i < old.binding_count && !error; i++) {
        if (strcmp(old.bindings[i].job, job) != 0)
            error = plan_copy_binding(plan, &old, &old.bindings[i]);
    }
    old.monitors = NULL, old.kept = NULL;
    plan_free(&old);
    return error;
}

static int compare_msr_to_rule(const void *key, const void *element)
{
    return ORDER(*(const uint32_t *)key, ((const struct plan_rule *)element)->msr);
}

const struct plan_rule *plan_find_rule(const struct plan *plan, const struct plan_binding *binding,
                                       uint32_t msr)
{
    if (binding->kind == SUBJECT_EXEMPT || !plan->rules)
        return NULL;
    const struct plan_ruleset *ruleset = &plan->rulesets[binding->ruleset];
    return bsearch(&msr, &plan->rules[ruleset->first_rule], ruleset->rule_count,
                   sizeof(struct plan_rule), compare_msr_to_rule);
}
