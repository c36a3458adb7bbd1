#include "cli/planning.h"

#include "compile/draft.h"
#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "gate/perf/standing.h"
#include "util/cleanup.h"
#include "util/report.h"

static int read_policy(const struct options *options, struct policy *policy)
{
    if (!options->group)
        return policy_read(options->policy, TRUST_ROOT_ONLY, policy);
    int error = policy_for_group(options->group, options->profile, policy);

    policy->pause_watchdog = !options->keep_watchdog;
    return error;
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

int plan_from_options(const struct options *options, const struct gate *gate, struct plan *plan)
{
    AUTO(machine_close) struct machine *machine = NULL;
    AUTO(policy_free) struct policy policy = {0};
    AUTO(plan_free) struct plan compiled = {0};
    int error = machine_open(options->cpu ? options->cpu : gate->plan.cpu_id, &machine);

    if (!error)
        error = read_policy(options, &policy);
    if (error)
        return error;
    AUTO(accounts_free) struct accounts accounts = accounts_look_up(&policy);

    machine_survey(machine);
    error = resolve_policy(&policy, &accounts, machine, RESOLVE_TO_ENFORCE, &compiled);
    if (!error)
        *plan = with_absolute_source(&compiled, options->policy);
    return error;
}

void warn_of_watchdog(const struct plan *in_force)
{
    AUTO_FREE char *warning = watchdog_warning(in_force);

    if (warning)
        notice("warning: %s", warning);
}
