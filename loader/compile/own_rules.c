#include "compile/own_rules.h"

#include "compile/classify.h"
#include "compile/doubts.h"
#include "compile/limits.h"
#include "compile/lint.h"
#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

/* Up to this many warnings get a line each. Allowlists have a lower limit, because they are long
 * and were usually written by somebody else. */
#define SINGLY_FOR_REGISTERS 100
#define SINGLY_FOR_ALLOWLIST 10

/* A grant's `registers`, or its allowlist. */
struct rule_source {
    const char *file;
    const struct policy_rule *rules;
    size_t count;
    const char *marked_part; /* where `unsafe: true` goes: "rule" or "grant" */
    size_t most_singly;
    bool all_unsafe;
};

/* The result of compiling one rule as written. */
struct candidate {
    struct plan_rule rule;
    struct bound bounds[MAX_BOUNDS];
};

static struct plan_rule rule_from(const struct policy_rule *written, uint32_t msr)
{
    return (struct plan_rule){
        .msr = msr,
        .write = written->write,
        .must_set = written->must_set,
        .line = written->line,
        .writable = written->writable,
        .keep = written->writable && written->keep,
        .bound_count = (uint8_t)written->bound_count,
    };
}

static bool is_marked(const struct rule_source *source, const struct policy_rule *written)
{
    return source->all_unsafe || written->unsafe;
}

/* Converts the bounds and asks the linter. Reports every fault with this severity. */
static int examine(struct resolver *resolver, const struct rule_source *source,
                   const struct policy_rule *written, const char *severity,
                   struct candidate *candidate)
{
    const struct plan_rule *rule = &candidate->rule;
    const struct fault_place place = {source->file, written->line, severity};
    int status = 0;

    for (size_t i = 0; i < written->bound_count; i++) {
        if (convert_bound(resolver, place, rule->msr, &written->bounds[i], &candidate->bounds[i]))
            status = BAD_INPUT;
    }
    AUTO_FREE char *danger =
        is_marked(source, written) ? NULL : describe_danger(resolver->machine, rule);

    if (!danger)
        return status;
    AUTO_FREE char *name = describe_register(resolver->machine, rule->msr);

    return fault_at(place, "%s: %s; to allow it, mark the %s 'unsafe: true'", name, danger,
                    source->marked_part);
}

#define LEFT_OUT 1

/* 0, LEFT_OUT or BAD_INPUT. */
static int prepare(struct resolver *resolver, const struct rule_source *source,
                   const struct policy_rule *written, struct candidate *candidate)
{
    const struct machine *machine = resolver->machine;
    const struct known_register *reg = NULL;

    if (written->reg.name) {
        reg = find_register(written->reg.name, (struct place){source->file, written->line});
        if (!reg)
            return BAD_INPUT;
    }
    /* On this model, the address may belong to a register that the site did not mean. */
    if (reg && !machine_has_register(machine, reg)) {
        warning_at(source->file, written->line, "this CPU (%s) has no %s; the rule is left out",
                   machine->id, reg->name);
        return LEFT_OUT;
    }
    candidate->rule = rule_from(written, reg ? reg->msr : written->reg.msr);
    if (!reg || !machine->model || !register_was_added(machine->model, reg))
        return examine(resolver, source, written, "error", candidate);
    /* An earlier release did not know this register on this model, so it skipped the rule and
     * loaded the policy. That policy must still load, so faults in the rule are only warnings. */
    if (examine(resolver, source, written, "warning", candidate) == 0)
        return 0;
    warning_at(source->file, written->line, "the rule for %s is left out", reg->name);
    return LEFT_OUT;
}

static int add_rules(struct resolver *resolver, const struct rule_source *source,
                     struct rule_list *list)
{
    AUTO(doubts_free) struct doubts doubts = {0};
    uint32_t origin = plan_add_text(resolver->plan, source->file);
    int status = 0;

    for (size_t i = 0; i < source->count; i++) {
        struct candidate candidate;
        struct plan_rule *rule = &candidate.rule;
        int outcome = prepare(resolver, source, &source->rules[i], &candidate);

        if (outcome == BAD_INPUT)
            status = BAD_INPUT;
        if (outcome)
            continue;
        if (!is_marked(source, &source->rules[i]))
            doubts_consider(&doubts, resolver->machine, rule);
        rule->origin = origin;
        rule->first_bound = plan_add_bounds(resolver->plan, candidate.bounds, rule->bound_count);
        classify_rule(resolver->machine, rule);
        *APPEND(list->rules, list->count) = *rule;
    }
    doubts_report(&doubts, resolver->machine, source->file, source->marked_part,
                  source->most_singly);
    return status;
}

int resolve_registers(struct resolver *resolver, const char *file, const struct policy_rule *rules,
                      size_t count, struct rule_list *list)
{
    const struct rule_source registers = {file, rules, count, "rule", SINGLY_FOR_REGISTERS, false};

    return add_rules(resolver, &registers, list);
}

int check_register_names(const char *file, const struct policy_rule *rules, size_t count)
{
    int status = 0;

    for (size_t i = 0; i < count; i++) {
        if (rules[i].reg.name &&
            !find_register(rules[i].reg.name, (struct place){file, rules[i].line}))
            status = BAD_INPUT;
    }
    return status;
}

int resolve_own_rules(struct resolver *resolver, const struct policy_grant *grant,
                      struct rule_list *list)
{
    const struct rule_source allowlist = {grant->allowlist_path,  grant->allowlist,
                                          grant->allowlist_count, "grant",
                                          SINGLY_FOR_ALLOWLIST,   grant->unsafe};
    int status = resolve_registers(resolver, grant->file, grant->rules, grant->rule_count, list);

    if (allowlist.count && add_rules(resolver, &allowlist, list))
        status = BAD_INPUT;
    return status;
}
