#include "commands/planning.h"

#include "resolve/resolve.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/report.h"

#include <string.h>

static int plan_for_group(const char *group, const struct machine *machine, struct plan *plan)
{
    struct plan_binding binding = {.cpus = cpuset_all(), .kind = SUBJECT_GROUP};

    if (account_id(SUBJECT_GROUP, group, &binding.id))
        return failure(BAD_INPUT, "there is no group '%s'", group);
    snprintf(plan->source, sizeof(plan->source), "--group %s", group);
    return resolve_profiles("monitor", machine, &binding, plan);
}

static int plan_for_file(const char *path, const struct machine *machine, struct plan *plan)
{
    AUTO(policy_free) struct policy policy = {0};
    int error = policy_read(path, TRUST_ROOT_ONLY, &policy);

    if (!error)
        error = resolve_policy(&policy, machine, RESOLVE_TO_ENFORCE, plan);
    if (error)
        return error;
    /* A package upgrade loads the same file again, from another directory. */
    AUTO_FREE char *directory = path[0] == '/' ? NULL : getcwd(NULL, 0);
    snprintf(plan->source, sizeof(plan->source), "%s%s%s", directory ? directory : "",
             directory ? "/" : "", path);
    return 0;
}

int plan_from_options(const struct options *options, const struct gate *gate, struct plan *plan)
{
    const char *cpu_id = options->cpu ? options->cpu : gate->plan.cpu_id;
    AUTO(machine_close) struct machine *machine = NULL;
    int error = machine_open(cpu_id, &machine);

    if (error)
        return error;
    if (options->group)
        error = plan_for_group(options->group, machine, plan);
    else
        error =
            plan_for_file(options->policy ? options->policy : DEFAULT_POLICY_PATH, machine, plan);
    snprintf(plan->cpu_id, sizeof(plan->cpu_id), "%s", *cpu_id ? machine_id(machine) : "");
    return error;
}

const char *watchdog_warning(void)
{
    AUTO_FREE char *watchdog = file_first_line("/proc/sys/kernel/nmi_watchdog");

    if (!watchdog || strcmp(watchdog, "0") == 0)
        return NULL;
    return "the NMI watchdog holds a counter, so writes that would disturb it get EBUSY and most "
           "tools fail; fix: sysctl kernel.nmi_watchdog=0";
}
