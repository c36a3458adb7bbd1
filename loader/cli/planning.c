#include "cli/planning.h"

#include "compile/draft.h"
#include "compile/profiles.h"
#include "gate/perf/standing.h"
#include "util/cleanup.h"
#include "util/report.h"

/* A name that is not reserved may be the site's, even if a later release has built it in. */
static bool may_name_site_profile(const struct policy_grant *grant)
{
    for (size_t i = 0; i < grant->profile_count; i++) {
        const struct profile *built_in = built_in_profile(grant->profiles[i].name);

        if (!built_in || !built_in->reserved)
            return true;
    }
    return false;
}

int policy_from_options(const struct options *options, enum trust trust, struct policy *policy)
{
    if (!options->group)
        return policy_read(options->policy, trust, policy);
    if (policy_for_group(options->group, options->profile, policy))
        return BAD_INPUT;
    policy->pause_watchdog = !options->keep_watchdog;
    if (options->policy ||
        (may_name_site_profile(policy->grants) && access(DEFAULT_POLICY_PATH, F_OK) == 0))
        return policy_borrow_profiles(options->policy, trust, policy);
    return 0;
}

/* The policy's path is stored as an absolute one, because a package upgrade loads the same file
 * again from another directory. */
static struct plan with_absolute_source(const struct plan *plan, const char *given_path)
{
    struct plan_draft draft = draft_from(plan);

    if (given_path && given_path[0] != '/') {
        AUTO_FREE char *directory = getcwd(NULL, 0);

        snprintf(draft.plan.source, sizeof(draft.plan.source), "%s/%s", directory ? directory : ".",
                 given_path);
    }
    return draft_finish(&draft);
}

int plan_from_options(const struct options *options, const struct gate *gate,
                      struct inspection *fresh)
{
    AUTO(policy_free) struct policy policy = {0};
    int error = policy_from_options(options, TRUST_ROOT_ONLY, &policy)
                    ?: inspection_open(&policy, options->cpu ?: gate->plan.cpu_id,
                                       RESOLVE_TO_ENFORCE, fresh);

    if (error)
        return error;
    AUTO(plan_free) struct plan compiled = fresh->plan;

    fresh->plan = with_absolute_source(&compiled, options->policy);
    return 0;
}

void warn_of_watchdog(const struct plan *in_force)
{
    AUTO_FREE char *warning = watchdog_warning(in_force);

    if (warning)
        notice("warning: %s", warning);
}
