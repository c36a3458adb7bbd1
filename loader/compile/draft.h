/* A plan while it is being built. Only these functions write to a plan's arrays. */
#pragma once

#include "compile/plan.h"
#include "util/hash_index.h"
#include "util/report.h"

#define MAX_RULES_PER_REGISTER 256 /* in one grant */

/* Use: AUTO(draft_free) struct plan_draft draft = {0}, or = draft_from(plan). */
struct plan_draft {
    struct plan plan; /* the plan so far; callers set its non-array fields directly */
    /* These catch up with the plan when they are searched, so a draft that is only copied has none.
     */
    struct hash_index texts, rulesets;
    size_t indexed_text_size;
};

/* Starts from a copy of the plan. */
struct plan_draft draft_from(const struct plan *plan);
/* Hands the plan to the caller, and leaves the draft empty. */
struct plan draft_finish(struct plan_draft *draft);
void draft_free(struct plan_draft *draft);

/* Returns the offset of the text in plan.text, adding it if it is new. */
uint32_t plan_add_text(struct plan_draft *draft, const char *text);
/* Returns the value for plan_rule.first_bound. */
uint32_t plan_add_bounds(struct plan_draft *draft, const struct bound *bounds, size_t count);
void plan_add_exempt(struct plan_draft *draft, uint32_t uid);
void plan_add_monitor(struct plan_draft *draft, const struct plan_monitor *monitor);
void plan_add_kept(struct plan_draft *draft, struct plan_kept kept);
struct plan_mention plan_mention(struct plan_draft *draft, const char *name, struct place place);
void plan_add_exempt_mention(struct plan_draft *draft, struct plan_mention mention);
void plan_add_monitor_mention(struct plan_draft *draft, struct plan_mention mention);
void plan_add_skipped(struct plan_draft *draft, struct plan_skipped skipped);
/* A site's profile follows its parts and rules. `bounds` holds the rule's bounds. */
void plan_add_profile_part(struct plan_draft *draft, struct plan_profile_part part);
void plan_add_profile_rule(struct plan_draft *draft, struct plan_rule rule,
                           const struct bound *bounds);
void plan_add_profile(struct plan_draft *draft, struct plan_profile profile);
/* Fills in the grant's name and file from these strings. */
void plan_add_grant(struct plan_draft *draft, const struct plan_grant *grant, const char *name,
                    const char *file);
/* Gives the latest grant a ruleset that the draft has already. */
void plan_add_binding(struct plan_draft *draft, const struct cpuset *cpus, uint32_t ruleset);
/* Gives the latest grant these rules on these CPUs. The rules may come in any order, and may name
 * a register more than once. Reports a limit that is exceeded. */
int plan_bind(struct plan_draft *draft, const struct cpuset *cpus, const struct plan_rule *rules,
              size_t count);

typedef bool grant_filter(const struct plan_grant *grant, const void *context);
/* Adds those grants of another plan that the filter accepts, with their rules. */
int plan_copy_grants(struct plan_draft *draft, const struct plan *from, grant_filter *wanted,
                     const void *context);
