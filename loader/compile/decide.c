/* The kernel's decision, run in this process. */
#include "compile/image.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

#include <string.h>

static const union cell *policy_cell(void *policy, uint32_t index)
{
    const struct image *image = policy;

    return index < image->count ? &image->cells[index] : NULL;
}

static uint32_t group_at(uint64_t groups, uint32_t index)
{
    return ((const uint32_t *)(uintptr_t)groups)[index];
}

static void repeat(uint32_t times, long (*step)(uint32_t index, void *search), void *search)
{
    for (uint32_t index = 0; index < times && !step(index, search); index++)
        continue;
}

#define SUBROUTINE static
#include "bpf/decide.h"

struct answer image_decide(const struct image *image, const struct plan *plan,
                           const struct question *question)
{
    const struct identity *who = question->who;
    AUTO_FREE uint32_t *groups = xcalloc(who->group_count, sizeof(*groups));
    struct image policy = *image;
    struct query query = {
        .opener = {.groups = (uintptr_t)groups,
                   .group_count = (uint32_t)who->group_count,
                   .uid = who->uid,
                   .gid = NO_UID,
                   .cpu = question->cpu},
        .value = question->value,
        .msr = question->msr,
        .operation = (uint8_t)question->operation,
        .value_state = VALUE_FIXED,
    };

    if (who->group_count)
        memcpy(groups, who->groups, who->group_count * sizeof(*groups));
    qsort(groups, who->group_count, sizeof(*groups), by_leading_u32);
    decide(&policy, &image->cells[0].header, &query);

    struct answer answer = {.verdict = query.verdict};
    for (size_t i = 0; i < plan->binding_count && !answer.binding; i++) {
        const struct plan_binding *binding = &plan->bindings[i];

        if (binding->ruleset + 1 == query.ruleset &&
            binding_applies(plan, binding, who, question->cpu)) {
            answer.binding = binding;
            answer.rule = plan_find_rule(plan, binding, question->msr);
        }
    }
    return answer;
}
