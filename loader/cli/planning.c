#include "cli/planning.h"

#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "util/cleanup.h"

static int read_policy(const struct options *options, struct policy *policy)
{
    if (!options->group)
        return policy_read(options->policy, TRUST_ROOT_ONLY, policy);
    *policy = policy_for_group(options->group);
    return 0;
}

int plan_from_options(const struct options *options, const struct gate *gate, struct plan *plan)
{
    AUTO(machine_close) struct machine *machine = NULL;
    AUTO(policy_free) struct policy policy = {0};
    int error = machine_open(options->cpu ? options->cpu : gate->plan.cpu_id, &machine);

    if (!error)
        error = read_policy(options, &policy);
    if (error)
        return error;
    machine_survey(machine);
    error = resolve_policy(&policy, machine, RESOLVE_TO_ENFORCE, plan);
    /* A package upgrade loads the same file again, from another directory. */
    if (!error && options->policy && options->policy[0] != '/') {
        AUTO_FREE char *directory = getcwd(NULL, 0);

        snprintf(plan->source, sizeof(plan->source), "%s/%s", directory ? directory : ".",
                 options->policy);
    }
    return error;
}
