#include "compile/derive.h"

#include "compile/draft.h"
#include "compile/kept.h"
#include "compile/monitors.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

/* Several functions here start from a "view" of the old plan: a shallow copy of the struct, with
 * some arrays emptied or replaced. A view owns no memory. draft_from makes a deep copy of it. */

static int finish_unless(int error, struct plan_draft *draft, struct plan *next)
{
    if (!error)
        *next = draft_finish(draft);
    return error;
}

static bool outlasts_apply(const struct plan_grant *grant, const void *unused)
{
    (void)unused;
    return is_users_job(grant);
}

int plan_replacing(const struct plan *old, const struct plan *fresh, struct plan *next)
{
    struct plan view = *fresh;

    view.monitor_count = 0;
    AUTO(draft_free) struct plan_draft draft = draft_from(&view);

    for (size_t i = 0; i < fresh->monitor_count; i++) {
        const struct plan_monitor monitor = monitor_carried_over(fresh, &fresh->monitors[i], old);

        plan_add_monitor(&draft, &monitor);
    }
    return finish_unless(plan_copy_grants(&draft, old, outlasts_apply, NULL), &draft, next);
}

int plan_restating(const struct plan *old, const struct plan *fresh, struct plan *next)
{
    struct plan_mention mentions[MAX_MONITORS] = {0};
    struct plan view = *fresh;

    for (size_t i = 0; i < old->monitor_count; i++) {
        for (size_t j = 0; j < fresh->monitor_mention_count; j++) {
            if (strcmp(old->monitors[i].name, fresh->monitors[j].name) == 0)
                mentions[i] = fresh->monitor_mentions[j];
        }
    }
    view.monitors = old->monitors;
    view.monitor_mentions = mentions;
    view.kept = old->kept;
    view.kept_count = old->kept_count;
    return plan_replacing(old, &view, next);
}

int plan_with_grant(const struct plan *old, const struct plan_grant *grant, const char *origin,
                    const struct plan_rule *rules, size_t count, struct plan *next)
{
    AUTO(draft_free) struct plan_draft draft = draft_from(old);
    AUTO_FREE struct plan_rule *labelled = xcalloc(count, sizeof(*labelled));
    uint32_t label = plan_add_text(&draft, origin);

    for (size_t i = 0; i < count; i++) {
        labelled[i] = rules[i];
        labelled[i].origin = label;
    }
    plan_add_grant(&draft, grant, "", "");
    return finish_unless(plan_bind(&draft, &grant->cpus, labelled, count), &draft, next);
}

static bool is_not_job(const struct plan_grant *grant, const void *job)
{
    return strcmp(grant->job, job) != 0;
}

int plan_without_job(const struct plan *old, const char *job, struct plan *next)
{
    struct plan view = *old;

    view.grant_count = view.binding_count = view.ruleset_count = 0;
    view.rule_count = view.bound_count = 0;
    AUTO(draft_free) struct plan_draft draft = draft_from(&view);

    return finish_unless(plan_copy_grants(&draft, old, is_not_job, job), &draft, next);
}

struct plan plan_closed(const struct plan *old)
{
    struct plan view = {.exempt = old->exempt, .exempt_count = old->exempt_count};

    memcpy(view.cpu_id, old->cpu_id, sizeof(view.cpu_id));
    return draft_from(&view).plan;
}

struct plan plan_without_kept(const struct plan *old, const struct cpuset *cpus)
{
    struct plan view = *old;

    view.kept_count = 0;
    struct plan_draft draft = draft_from(&view);

    for (size_t i = 0; i < old->kept_count; i++) {
        if (!cpuset_has(cpus, old->kept[i].cpu))
            plan_add_kept(&draft, old->kept[i]);
    }
    return draft_finish(&draft);
}

struct plan plan_with_switches(const struct plan *old, const struct monitor_bank *bank)
{
    struct plan_monitor monitors[MAX_MONITORS];
    struct plan view = *old;

    for (size_t i = 0; i < old->monitor_count; i++) {
        monitors[i] = old->monitors[i];
        monitors[i].unit.disabled = bank->units[i].disabled;
    }
    view.monitors = monitors;
    return draft_from(&view).plan;
}

struct plan plan_completed(const struct plan *old, uint32_t generation,
                           const struct plan_kept *readings, size_t reading_count)
{
    struct plan_monitor monitors[MAX_MONITORS];
    struct plan view = *old;
    size_t wanted_count;
    AUTO_FREE struct kept_register *wanted = kept_registers(old, &wanted_count);

    for (size_t i = 0; i < old->monitor_count; i++)
        monitors[i] = old->monitors[i];
    number_monitors(monitors, old->monitor_count, generation);
    view.monitors = monitors;
    view.kept_count = 0;
    struct plan_draft draft = draft_from(&view);

    /* A kept value that no rule needs is dropped. It would be stale by the time that a later rule
     * needed it. */
    for (size_t i = 0; i < old->kept_count; i++) {
        size_t index = kept_register_index(wanted, wanted_count, old->kept[i].msr);

        if (index < wanted_count && cpuset_has(&wanted[index].cpus, old->kept[i].cpu))
            plan_add_kept(&draft, old->kept[i]);
    }
    for (size_t i = 0; i < reading_count; i++)
        plan_add_kept(&draft, readings[i]);
    return draft_finish(&draft);
}
