#include "report/explanation.h"

#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/report.h"

#include <inttypes.h>

static struct answer decide_with(const struct plan *plan, const struct question *question,
                                 const uint64_t *present)
{
    struct plan_kept kept = {
        .value = present ? *present : 0, .msr = question->msr, .cpu = question->cpu};
    struct plan supposed = *plan;

    supposed.kept = &kept;
    supposed.kept_count = present ? 1 : 0;

    AUTO(image_free) struct image image = image_build(&supposed, question->cpu + 1, 1);

    return image_decide(&image, plan, question);
}

static struct cpuset cpus_listing(const struct plan *plan, const struct question *question)
{
    struct cpuset cpus = {0};

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];

        if (plan_find_rule(plan, binding, question->msr) &&
            binding_applies(plan, binding, question->who, cpuset_next(&binding->cpus, 0)))
            cpus = cpuset_union(&cpus, &binding->cpus);
    }
    return cpus;
}

struct explanation explain_access(const struct plan *plan, const struct question *question,
                                  const uint64_t *present)
{
    struct explanation explanation = {.question = *question, .outcome = OUTCOME_ALLOWED};

    if (question->who->uid == 0 || plan_exempts(plan, question->who->uid)) {
        explanation.outcome = question->who->uid ? OUTCOME_EXEMPT : OUTCOME_ROOT;
        return explanation;
    }
    explanation.listed_on = cpus_listing(plan, question);
    explanation.answer = decide_with(plan, question, present);
    if (explanation.answer.verdict.reason == REASON_ALLOWED)
        return explanation;
    /* The register's value is unknown, so suppose that it equals the value to be written. That
     * satisfies every `keep` rule. A write that is refused even then is always refused. */
    if (!present)
        explanation.answer = decide_with(plan, question, &question->value);
    explanation.outcome =
        explanation.answer.verdict.reason == REASON_ALLOWED ? OUTCOME_CONDITIONAL : OUTCOME_REFUSED;
    return explanation;
}

bool explanation_allows(const struct explanation *explanation)
{
    return explanation->outcome != OUTCOME_REFUSED && explanation->outcome != OUTCOME_CONDITIONAL;
}

static const char *verdict_word(const struct explanation *explanation)
{
    if (explanation_allows(explanation))
        return "allowed";
    return explanation->outcome == OUTCOME_REFUSED ? "refused" : "conditional";
}

static const char *cause_word(const struct explanation *explanation)
{
    switch (explanation->outcome) {
    case OUTCOME_ROOT:
        return "root";
    case OUTCOME_EXEMPT:
        return "exempt";
    case OUTCOME_CONDITIONAL:
        return reason_word(REASON_KEEP_UNKNOWN);
    default:
        return reason_word(explanation->answer.verdict.reason);
    }
}

static char *describe_cause(const struct machine *machine, const struct explanation *explanation)
{
    const struct question *question = &explanation->question;
    const struct answer *answer = &explanation->answer;

    switch (explanation->outcome) {
    case OUTCOME_ROOT:
        return xstrdup("root is not confined");
    case OUTCOME_EXEMPT:
        return xstrdup("the user is exempt: not confined in a process that holds CAP_SYS_RAWIO");
    case OUTCOME_ALLOWED:
        return xstrdup("one rule allows all of it");
    case OUTCOME_CONDITIONAL:
        return xasprintf("allowed if the register's bits 0x%" PRIx64 " are 0x%" PRIx64
                         " when the policy is applied; the register was not read",
                         ~answer->rule->write, question->value & ~answer->rule->write);
    default:
        break;
    }
    if (answer->rule || cpuset_count(&explanation->listed_on) == 0)
        return describe_verdict(machine, question->msr, &answer->verdict);

    AUTO_FREE char *cpus = cpuset_format(&explanation->listed_on);

    return xasprintf("the register is granted only on CPUs %s", cpus);
}

void explanation_print(const struct inspection *inspection, const struct explanation *explanation)
{
    const struct question *question = &explanation->question;
    const struct answer *answer = &explanation->answer;
    AUTO_FREE char *target = describe_register(inspection->machine, question->msr);
    AUTO_FREE char *cause = describe_cause(inspection->machine, explanation);

    printf("%s: ", verdict_word(explanation));
    if (question->operation == OP_WRITE)
        printf("write of 0x%" PRIx64 " to", question->value);
    else
        printf("read of");
    printf(" %s on CPU %u\n  why:   %s\n", target, question->cpu, cause);
    if (!answer->rule)
        return;

    const struct plan_grant *grant = grant_of(&inspection->plan, answer->binding);
    AUTO_FREE char *access = describe_access(&inspection->plan, answer->rule);
    AUTO_FREE char *origin = describe_origin(&inspection->plan, answer->rule);
    AUTO_FREE char *subject = describe_subject(&inspection->plan, grant);
    AUTO_FREE char *file = printable(inspection->plan.text + grant->file);

    printf("  rule:  %s (%s)\n  grant: %s (%s:%u)\n", access, origin, subject, file, grant->line);
}

static void json_add_particulars(struct json_object *object, const struct explanation *explanation)
{
    const struct answer *answer = &explanation->answer;

    if (answer->verdict.bits)
        json_add_hex(object, "bits", answer->verdict.bits);
    if (answer->verdict.reason == REASON_BOUND) {
        json_add_hex(object, "min", answer->verdict.min);
        json_add_hex(object, "max", answer->verdict.max);
    }
    if (explanation->outcome == OUTCOME_CONDITIONAL) {
        struct json_object *condition = json_add_object(object, "condition");

        json_add_hex(condition, "mask", ~answer->rule->write);
        json_add_hex(condition, "value", explanation->question.value & ~answer->rule->write);
    }
}

void explanation_print_json(const struct inspection *inspection,
                            const struct explanation *explanation)
{
    const struct question *question = &explanation->question;
    struct json_object *object = json_object_new_object();
    AUTO_FREE char *name = register_name(inspection->machine, question->msr);
    AUTO_FREE char *cause = describe_cause(inspection->machine, explanation);

    json_add_text(object, "verdict", verdict_word(explanation));
    json_add_text(object, "reason", cause_word(explanation));
    json_add_text(object, "why", cause);
    json_add_text(object, "policy", inspection->plan.source);
    json_add_text(object, "op", question->operation == OP_WRITE ? "write" : "read");
    json_add_number(object, "cpu", question->cpu);
    json_add_hex(object, "msr", question->msr);
    if (name)
        json_add_text(object, "name", name);
    if (question->operation == OP_WRITE)
        json_add_hex(object, "value", question->value);
    json_add_particulars(object, explanation);
    if (explanation->answer.rule) {
        json_add_rule(json_add_object(object, "rule"), inspection, explanation->answer.rule);
        json_add_subject(json_add_object(object, "grant"), &inspection->plan,
                         explanation->answer.binding);
    }
    json_print(object);
}
