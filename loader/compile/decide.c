/* The kernel's decision, run in this process. */
#include "compile/image.h"

#include "bpf/search.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

#include <string.h>
#include <sys/param.h>

/* Adds the binding and the rule to a verdict. `ruleset` is numbered as in the image. */
static struct answer answer_from(const struct plan *plan, const struct question *question,
                                 uint32_t ruleset, struct verdict verdict)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];

        if (binding->ruleset + 1 == ruleset &&
            binding_applies(plan, binding, question->who, question->cpu))
            return (struct answer){verdict, binding, plan_find_rule(plan, binding, question->msr)};
    }
    return (struct answer){.verdict = verdict};
}

struct answer image_decide(const struct image *image, const struct plan *plan,
                           const struct question *question)
{
    const struct identity *who = question->who;
    AUTO_FREE uint32_t *groups = xcalloc(who->group_count, sizeof(*groups));
    const struct policy_view policy = {image->cells, image->count, &image->cells[0].header};
    char cgroup[CGROUP_PATH_SIZE + 8] = "";
    struct query query = {
        .access = {.value = question->value,
                   .msr = question->msr,
                   .cpu = (uint16_t)MIN(question->cpu, MAX_CPUS),
                   .uid = who->uid,
                   .operation = (uint8_t)question->operation,
                   .value_trusted = true},
        .groups = (uintptr_t)groups,
        .cgroup = (uintptr_t)cgroup,
        .group_count = (uint32_t)who->group_count,
        .gid = NO_UID,
        .opened = UINT32_MAX,
        .reason = REASON_UNLISTED,
    };

    snprintf(cgroup, sizeof(cgroup), "%s/", who->cgroup);
    if (who->group_count)
        memcpy(groups, who->groups, who->group_count * sizeof(*groups));
    qsort(groups, who->group_count, sizeof(*groups), by_leading_u32);
    const struct rule_cell *rule = search_grants(&policy, &query);

    return answer_from(plan, question, rule ? query.ruleset : 0, verdict_of(&policy, rule, &query));
}
