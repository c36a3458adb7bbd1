/* Layout 2 had no grants: each binding named its subject, line and job itself, and exemptions were
 * bindings too. Rules, bounds, rulesets, monitors and kept values were as they are now. */
#include "gate/layout2.h"

#include "compile/draft.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define OLD_KIND_EXEMPT 2

struct old_header {
    uint32_t rule_count, bound_count, ruleset_count, binding_count, monitor_count, kept_count;
    uint32_t text_size;
    char cpu_id[64];
    char source[1024];
};

struct old_binding {
    struct cpuset cpus;
    uint32_t kind, id, ruleset, line;
    char job[72];
};
_Static_assert(sizeof(struct old_header) == 1116 && sizeof(struct old_binding) == 600, "released");

static bool same_grant(const struct old_binding *a, const struct old_binding *b)
{
    return a->kind == b->kind && a->id == b->id && a->line == b->line &&
           strcmp(a->job, b->job) == 0;
}

/* Makes a grant of the run of bindings that starts at `first`. Returns where the run ends. */
static size_t convert_grant(struct plan_draft *draft, const struct old_binding *old, size_t first,
                            size_t count)
{
    struct plan_grant grant = {
        .kind = old[first].kind, .id = old[first].id, .line = old[first].line};
    size_t end = first;

    memcpy(grant.job, old[first].job, sizeof(grant.job) - 1);
    for (; end < count && same_grant(&old[first], &old[end]); end++)
        grant.cpus = cpuset_union(&grant.cpus, &old[end].cpus);
    plan_add_grant(draft, &grant, "", grant.job[0] ? "" : draft->plan.source);
    for (size_t i = first; i < end; i++)
        plan_add_binding(draft, &old[i].cpus, old[i].ruleset);
    return end;
}

static struct plan convert(const struct plan *unchanged, const struct old_binding *old,
                           size_t count)
{
    struct plan_draft draft = draft_from(unchanged);

    for (size_t i = 0; i < count;) {
        if (old[i].kind == OLD_KIND_EXEMPT)
            plan_add_exempt(&draft, old[i++].id);
        else
            i = convert_grant(&draft, old, i, count);
    }
    return draft_finish(&draft);
}

bool layout2_read_plan(FILE *stream, struct plan *plan)
{
    AUTO(plan_free) struct plan unchanged = {0};
    struct old_header header;
    bool whole = true;

    if (fread(&header, sizeof(header), 1, stream) != 1)
        return false;
    memcpy(unchanged.cpu_id, header.cpu_id, sizeof(unchanged.cpu_id) - 1);
    memcpy(unchanged.source, header.source, sizeof(unchanged.source) - 1);
#define READ_ARRAY(array, count)    \
    unchanged.count = header.count; \
    unchanged.array = array_read(stream, header.count, sizeof(*unchanged.array), &whole)
    READ_ARRAY(rules, rule_count);
    READ_ARRAY(bounds, bound_count);
    READ_ARRAY(rulesets, ruleset_count);
    AUTO_FREE struct old_binding *old =
        array_read(stream, header.binding_count, sizeof(*old), &whole);
    READ_ARRAY(monitors, monitor_count);
    READ_ARRAY(kept, kept_count);
    READ_ARRAY(text, text_size);
    if (whole)
        *plan = convert(&unchanged, old, header.binding_count);
    return whole;
}

static void write_bindings(FILE *stream, const struct plan *plan)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        const struct plan_grant *grant = grant_of(plan, binding);
        struct old_binding old = {.cpus = binding->cpus,
                                  .kind = grant->kind,
                                  .id = grant->id,
                                  .ruleset = binding->ruleset,
                                  .line = grant->line};

        /* The old `run` knows no control groups, and would take the grant to hold everywhere. */
        if (grant->cgroup[0])
            old.cpus = (struct cpuset){0};
        memcpy(old.job, grant->job, sizeof(old.job));
        array_write(stream, &old, 1, sizeof(old));
    }
}

void layout2_write_envelope(FILE *stream, const struct plan *plan, const char *inner, size_t size)
{
    struct old_header header = {
        .rule_count = (uint32_t)plan->rule_count,
        .bound_count = (uint32_t)plan->bound_count,
        .ruleset_count = (uint32_t)plan->ruleset_count,
        .binding_count = (uint32_t)plan->binding_count,
        .text_size = (uint32_t)size,
    };

    memcpy(header.cpu_id, plan->cpu_id, sizeof(header.cpu_id));
    memcpy(header.source, plan->source, sizeof(header.source));
    array_write(stream, &header, 1, sizeof(header));
    array_write(stream, plan->rules, plan->rule_count, sizeof(*plan->rules));
    array_write(stream, plan->bounds, plan->bound_count, sizeof(*plan->bounds));
    array_write(stream, plan->rulesets, plan->ruleset_count, sizeof(*plan->rulesets));
    write_bindings(stream, plan);
    array_write(stream, inner, size, 1);
}
