#include "tools/run/wording.h"

#include "compile/kept.h"
#include "cpu/describe.h"
#include "report/obstacles.h"
#include "tools/run/busy.h"
#include "tools/run/causes.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/seen.h"

#include <errno.h>
#include <inttypes.h>

static bool some_rule_keeps_bits(const struct viewpoint *view, const struct question *question)
{
    for (size_t i = 0; i < view->plan.binding_count; i++) {
        const struct plan_binding *binding = &view->plan.bindings[i];
        const struct plan_rule *rule =
            binding_applies(&view->plan, binding, &view->who, question->cpu)
                ? plan_find_rule(&view->plan, binding, question->msr)
                : NULL;

        if (rule && rule_keeps_bits(rule))
            return true;
    }
    return false;
}

/* The plan that users can read lacks the kept values, so the register's present value is used in
 * their place. */
static char *why_not_as_kept(const struct viewpoint *view, const struct question *question)
{
    struct plan_kept current = {.msr = question->msr, .cpu = question->cpu};
    struct plan plan = view->plan;
    struct verdict verdict = {.reason = REASON_KEEP_UNKNOWN};
    int error = msr_read_on(question->cpu, question->msr, &current.value);

    if (error == -EACCES || error == -EPERM)
        verdict.reason = REASON_LOCKED_OUT;
    if (!error) {
        plan.kept = &current;
        plan.kept_count = 1;
        AUTO(image_free) struct image image = image_build(&plan, question->cpu + 1, 0);
        verdict = image_decide(&image, &plan, question).verdict;
    }
    if (verdict.reason == REASON_ALLOWED)
        return xstrdup("its protected bits have changed since the policy was applied");
    return describe_verdict(view->machine, question->msr, &verdict);
}

static char *why_denied(const struct viewpoint *view, const struct request *request)
{
    const struct question question = {
        .who = &view->who,
        .operation = request->kind == REFUSED_WRITE ? OP_WRITE : OP_READ,
        .cpu = request->cpu,
        .msr = (uint32_t)request->offset,
        .value = request->value,
    };

    if (request->offset > UINT32_MAX)
        return xstrdup("a register's number has at most 32 bits");
    struct verdict verdict = image_decide(&view->image, &view->plan, &question).verdict;
    if (verdict.reason != REASON_ALLOWED && question.operation == OP_WRITE &&
        some_rule_keeps_bits(view, &question))
        return why_not_as_kept(view, &question);
    /* If the policy allows the access and it still got this errno, the user must be locked out. */
    if (verdict.reason == REASON_ALLOWED)
        verdict.reason = REASON_LOCKED_OUT;
    return describe_verdict(view->machine, question.msr, &verdict);
}

static char *why_in_use(const struct viewpoint *view, const struct request *request)
{
    const struct question question = {&view->who, OP_READ, request->cpu, (uint32_t)request->offset,
                                      0};
    const struct plan_rule *rule = image_decide(&view->image, &view->plan, &question).rule;

    if (!rule)
        return xstrdup("a counter was in use, and the policy has changed since");
    if (role_is_of_box(rule->role))
        return why_unit_is_busy(view->machine, request->cpu, rule->msr, request->value);
    return why_busy(request->cpu, rule->role, rule->counter, request->value);
}

static char *why_refused(const struct viewpoint *view, const struct request *request)
{
    switch (request->error) {
    case EACCES:
        return why_denied(view, request);
    case EBUSY:
        return why_in_use(view, request);
    case EOPNOTSUPP:
        return xstrdup("the gate cannot check accesses from this thread, as when it uses io_uring");
    default:
        return obstacles_describe(obstacle_to_writing());
    }
}

static char *why_not_opened(const struct viewpoint *view, unsigned cpu)
{
    if (any_binding_applies(&view->plan, &view->who, cpu))
        return xstrdup("you have a grant, but the device is closed to you");
    for (size_t i = 0; i < view->plan.binding_count; i++) {
        const struct plan_binding *binding = &view->plan.bindings[i];

        if (cpuset_has(&binding->cpus, cpu) &&
            grant_is_elsewhere(grant_of(&view->plan, binding), &view->who))
            return xstrdup("you have no grant on this CPU in this control group");
    }
    return xstrdup(view->plan.source[0] ? "you have no grant on this CPU" : "no policy is loaded");
}

static bool is_unlisted(const struct viewpoint *view, const struct request *request)
{
    const struct question question = {&view->who, OP_READ, request->cpu, (uint32_t)request->offset,
                                      0};

    return request->kind != MERGED_WRITE && request->error == EACCES &&
           request->offset <= UINT32_MAX &&
           image_decide(&view->image, &view->plan, &question).verdict.reason == REASON_UNLISTED;
}

static bool widens_to_all_threads(const struct machine *machine, const struct request *request)
{
    const uint32_t msr = (uint32_t)request->offset;

    if (!is_box_register(machine, msr))
        return false;

    const struct register_type *type = machine_register(machine, msr)->type;

    return type->field_count && (request->value & type->fields[BOX_ALL_THREADS].mask);
}

static char *word_access(const struct machine *machine, const struct request *request,
                         const char *reason)
{
    const uint32_t msr = (uint32_t)request->offset;
    AUTO_FREE char *name = request->offset == msr ? describe_register(machine, msr)
                                                  : xasprintf("0x%" PRIx64, request->offset);

    switch (request->kind) {
    case REFUSED_READ:
        return xasprintf("refused to read %s on CPU %u: %s", name, request->cpu, reason);
    case REFUSED_WRITE:
        return xasprintf("refused to write 0x%" PRIx64 " to %s on CPU %u: %s", request->value, name,
                         request->cpu, reason);
    default:
        return xasprintf("merged a write to %s, which %s %s", name,
                         widens_to_all_threads(machine, request) ? "changed" : "left unchanged",
                         reason);
    }
}

static char *word_open(struct viewpoint *view, unsigned cpu)
{
    AUTO_FREE char *reason = why_not_opened(view, cpu);

    if (!first_time(&view->said, reason))
        return NULL;
    return xasprintf("refused to open " MSR_NODE_FORMAT ": %s; see `msrgate doctor`", cpu, reason);
}

char *word_request(struct viewpoint *view, const struct request *request)
{
    if (request->kind == REFUSED_OPEN)
        return word_open(view, request->cpu);

    const uint32_t msr = (uint32_t)request->offset;
    AUTO_FREE char *cause = is_unlisted(view, request) ? common_cause(view->machine, msr) : NULL;
    AUTO_FREE char *reason = request->kind == MERGED_WRITE
                                 ? describe_bits(view->machine, msr, request->value)
                                 : why_refused(view, request);
    const bool of_box = request->offset == msr && is_box_register(view->machine, msr);
    AUTO_FREE char *key =
        xasprintf("%u %" PRIx64 " %s", request->kind, of_box ? 0 : request->offset, reason);

    if (!first_time(&view->said, cause ?: key))
        return NULL;
    if (cause)
        xappend(&reason, "; ", "%s", cause);
    else if (of_box)
        xappend(&reason, " ", "(said once for all boxes)");
    return word_access(view->machine, request, reason);
}
