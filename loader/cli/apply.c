#include "cli/planning.h"
#include "tools/change/lifecycle.h"
#include "util/cleanup.h"

static int run_apply(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(plan_free) struct plan plan = {0};
    int error = gate_open(&gate);

    if (!error)
        error = plan_from_options(options, &gate, &plan);
    if (!error)
        error = gate_apply(&gate, &plan);
    if (!error)
        warn_of_watchdog(&gate.plan);
    return error;
}

COMMAND(apply, .name = "apply", .summary = "Replace the policy, whole or not at all",
        .options = "policy ",
        .help = "The new policy binds descriptors that are open already. Temporary grants, "
                "lockouts and counter ownership stay. If anything is wrong with the file, the "
                "policy in force stays.\n\n"
                "Examples:\n"
                "  msrgate apply\n"
                "  msrgate apply --policy /root/trial.yaml",
        .run = run_apply);
