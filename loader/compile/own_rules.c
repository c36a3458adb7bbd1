#include "compile/own_rules.h"

#include "compile/classify.h"
#include "compile/limits.h"
#include "compile/lint.h"
#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

static int add_bounds(struct resolver *resolver, const char *file,
                      const struct policy_rule *written, struct plan_rule *rule)
{
    struct bound bounds[MAX_BOUNDS];
    int status = 0;

    for (size_t i = 0; i < written->bound_count; i++) {
        if (convert_bound(resolver, file, rule->msr, &written->bounds[i], &bounds[i]))
            status = BAD_INPUT;
    }
    rule->first_bound = plan_add_bounds(resolver->plan, bounds, written->bound_count);
    rule->bound_count = (uint8_t)written->bound_count;
    return status;
}

static int lint(const struct machine *machine, struct place place, const struct plan_rule *rule,
                const char *marked_part)
{
    AUTO_FREE char *danger = describe_danger(machine, rule);

    if (!danger)
        return 0;
    AUTO_FREE char *name = describe_register(machine, rule->msr);

    return error_at(place.file, place.line, "%s: %s; to allow it, mark the %s 'unsafe: true'", name,
                    danger, marked_part);
}

/* `marked_part` is what would need the mark, or NULL if it has it. */
static int add_rule(struct resolver *resolver, const char *file, uint32_t origin,
                    const struct policy_rule *written, const char *marked_part,
                    struct rule_list *list)
{
    const struct machine *machine = resolver->machine;
    struct place place = {file, written->line};
    struct plan_rule rule = {
        .msr = written->reg.msr,
        .write = written->write,
        .must_set = written->must_set,
        .origin = origin,
        .line = written->line,
        .writable = written->writable,
        .keep = written->writable && written->keep,
    };

    if (written->reg.name) {
        const struct known_register *reg = find_register(written->reg.name, place);

        if (!reg)
            return BAD_INPUT;
        /* On this model, the address may belong to a register that the site did not mean. */
        if (!machine_has_register(machine, reg)) {
            warning_at(file, place.line, "this CPU (%s) has no %s; the rule is left out",
                       machine->id, reg->name);
            return 0;
        }
        rule.msr = reg->msr;
    }
    int status = add_bounds(resolver, file, written, &rule);

    if (marked_part && lint(machine, place, &rule, marked_part))
        status = BAD_INPUT;
    classify_rule(machine, &rule);
    *APPEND(list->rules, list->count) = rule;
    return status;
}

int resolve_own_rules(struct resolver *resolver, const char *file, const struct policy_grant *grant,
                      struct rule_list *list)
{
    uint32_t origin = plan_add_text(resolver->plan, file);
    int status = 0;

    for (size_t i = 0; i < grant->rule_count; i++) {
        const struct policy_rule *rule = &grant->rules[i];

        if (add_rule(resolver, file, origin, rule, rule->unsafe ? NULL : "rule", list))
            status = BAD_INPUT;
    }
    if (grant->allowlist_count)
        origin = plan_add_text(resolver->plan, grant->allowlist_path);
    for (size_t i = 0; i < grant->allowlist_count; i++) {
        if (add_rule(resolver, grant->allowlist_path, origin, &grant->allowlist[i],
                     grant->unsafe ? NULL : "grant", list))
            status = BAD_INPUT;
    }
    return status;
}
