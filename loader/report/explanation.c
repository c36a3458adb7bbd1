#include "report/explanation.h"

#include "cpu/describe.h"
#include "report/obstacles.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"
#include "util/msr.h"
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

/* The first binding that would list the register here, if the asker were in its control group. */
static const struct plan_binding *find_elsewhere(const struct plan *plan,
                                                 const struct question *question)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        const struct plan_rule *rule = plan_find_rule(plan, binding, question->msr);

        if (rule && (rule->writable || question->operation == OP_READ) &&
            cpuset_has(&binding->cpus, question->cpu) &&
            grant_is_elsewhere(grant_of(plan, binding), question->who))
            return binding;
    }
    return NULL;
}

static struct explanation explain_confined(const struct plan *plan, const struct question *question,
                                           const uint64_t *present)
{
    struct explanation explanation = {.question = *question, .outcome = OUTCOME_ALLOWED};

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
    if (explanation.answer.verdict.reason == REASON_OTHER_CGROUP)
        explanation.elsewhere = find_elsewhere(plan, question);
    return explanation;
}

static struct explanation explain_unconfined(const struct question *question)
{
    return (struct explanation){.question = *question,
                                .outcome = question->who->uid ? OUTCOME_EXEMPT : OUTCOME_ROOT};
}

struct explanation explain_access(const struct plan *plan, const struct question *question,
                                  const uint64_t *present)
{
    if (identity_is_root(question->who) || plan_exempts(plan, question->who->uid))
        return explain_unconfined(question);
    return explain_confined(plan, question, present);
}

static int take_gates_answer(int fd, struct explanation *explanation)
{
    const struct question *question = &explanation->question;
    const struct trial trial = {
        .value = question->value, .msr = question->msr, .operation = (uint16_t)question->operation};
    struct trial_result result;
    int error = ask_trial(fd, trial, &result);

    if (error) {
        report_errno(error, "the gate does not answer");
        return error;
    }
    explanation->answer.verdict = result.verdict;
    explanation->outcome =
        result.verdict.reason == REASON_ALLOWED ? OUTCOME_ALLOWED : OUTCOME_REFUSED;
    return 0;
}

int explain_to_caller(const struct caller *caller, const struct question *question,
                      struct explanation *explanation)
{
    const struct plan *plan = &caller->in_force.plan;
    AUTO_CLOSE int fd = msr_open(question->cpu, OPEN_TO_ASK);
    int error = 0;

    *explanation =
        caller->confined ? explain_confined(plan, question, NULL) : explain_unconfined(question);
    if (fd < 0) {
        /* If the policy refuses too, that says more. */
        if (explanation->outcome != OUTCOME_REFUSED) {
            explanation->outcome = OUTCOME_NO_ENTRY;
            explanation->open_error = -fd;
        }
        return 0;
    }
    if (caller->confined && caller->gate_answers)
        error = take_gates_answer(fd, explanation);
    else if (caller->confined)
        explanation->note = OLD_GATE_NOTE;
    if (explanation_allows(explanation) && question->operation == OP_WRITE &&
        (explanation->obstacle = obstacle_before_writing()))
        explanation->outcome = OUTCOME_NO_WRITES;
    return error;
}

unsigned likeliest_cpu(const struct caller *caller, uint32_t msr)
{
    const struct question question = {.who = &caller->who, .msr = msr};
    const struct cpuset listed = cpus_listing(&caller->in_force.plan, &question);
    const struct cpuset usable = cpuset_intersection(&listed, &caller->online);

    return cpuset_count(&usable) ? cpuset_next(&usable, 0) : caller->first_cpu;
}

bool explanation_allows(const struct explanation *explanation)
{
    return explanation->outcome == OUTCOME_ALLOWED || explanation->outcome == OUTCOME_ROOT ||
           explanation->outcome == OUTCOME_EXEMPT;
}

static const char *verdict_word(const struct explanation *explanation)
{
    if (explanation_allows(explanation))
        return "allowed";
    return explanation->outcome == OUTCOME_CONDITIONAL ? "conditional" : "refused";
}

static const char *cause_word(const struct explanation *explanation)
{
    switch (explanation->outcome) {
    case OUTCOME_ROOT:
        return "root";
    case OUTCOME_EXEMPT:
        return "exempt";
    case OUTCOME_NO_ENTRY:
        return "cannot-open";
    case OUTCOME_NO_WRITES:
        return "no-writes";
    case OUTCOME_CONDITIONAL:
        return reason_word(REASON_KEEP_UNKNOWN);
    default:
        return reason_word(explanation->answer.verdict.reason);
    }
}

static char *describe_cause(const struct inspection *inspection,
                            const struct explanation *explanation)
{
    const struct question *question = &explanation->question;
    const struct answer *answer = &explanation->answer;

    switch (explanation->outcome) {
    case OUTCOME_ROOT:
        return xstrdup("root is not confined");
    case OUTCOME_EXEMPT:
        return xstrdup("the user is exempt: not confined in a process that holds CAP_SYS_RAWIO");
    case OUTCOME_NO_ENTRY:
        return describe_open_error(question->cpu, explanation->open_error);
    case OUTCOME_NO_WRITES:
        return obstacles_describe(explanation->obstacle);
    case OUTCOME_ALLOWED:
        return xstrdup("one rule allows all of it");
    case OUTCOME_CONDITIONAL:
        return xasprintf("allowed if the register's bits 0x%" PRIx64 " are 0x%" PRIx64
                         " when the policy is applied; the register was not read",
                         ~answer->rule->write, question->value & ~answer->rule->write);
    default:
        break;
    }
    if (answer->verdict.reason == REASON_OTHER_CGROUP && explanation->elsewhere)
        return describe_other_cgroup(
            &inspection->plan, grant_of(&inspection->plan, explanation->elsewhere), question->who);
    if (answer->verdict.reason != REASON_UNLISTED || cpuset_count(&explanation->listed_on) == 0)
        return describe_verdict(inspection->machine, question->msr, &answer->verdict);

    AUTO_FREE char *cpus = cpuset_format(&explanation->listed_on);

    return xasprintf("the register is granted only on CPUs %s", cpus);
}

void explanation_print(const struct inspection *inspection, const struct explanation *explanation)
{
    const struct question *question = &explanation->question;
    const struct answer *answer = &explanation->answer;
    AUTO_FREE char *target = describe_register(inspection->machine, question->msr);
    AUTO_FREE char *cause = describe_cause(inspection, explanation);

    printf("%s: ", verdict_word(explanation));
    if (question->operation == OP_WRITE)
        printf("write of 0x%" PRIx64 " to", question->value);
    else
        printf("read of");
    printf(" %s on CPU %u\n  why:   %s\n", target, question->cpu, cause);
    if (explanation->note)
        printf("  note:  %s\n", explanation->note);
    if (!answer->rule)
        return;

    const struct plan_grant *grant = grant_of(&inspection->plan, answer->binding);
    AUTO_FREE char *access = describe_access(&inspection->plan, answer->rule);
    AUTO_FREE char *origin = describe_origin(&inspection->plan, answer->rule);
    AUTO_FREE char *subject = describe_subject(&inspection->plan, grant);
    AUTO_FREE char *source = describe_grant_source(&inspection->plan, grant);

    printf("  rule:  %s (%s)\n  grant: %s (%s)\n", access, origin, subject, source);
}

static void json_add_particulars(struct json_object *object, const struct explanation *explanation)
{
    const struct answer *answer = &explanation->answer;

    if (explanation->note)
        json_add_text(object, "note", explanation->note);
    if (answer->verdict.reason == REASON_BUSY || answer->verdict.reason == REASON_KERNEL_BUSY)
        json_add_holder(object, &answer->verdict);
    else if (answer->verdict.bits)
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
    AUTO_FREE char *cause = describe_cause(inspection, explanation);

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
