#include "cli/planning.h"
#include "tools/change/lifecycle.h"
#include "tools/doctor/doctor.h"
#include "util/cleanup.h"
#include "util/report.h"

static int run_load(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(plan_free) struct plan plan = {0};

    if (options->policy && options->group)
        return failure(BAD_INPUT, "give --policy or --group, not both");
    int error = gate_prepare(&gate);
    if (!error)
        error = plan_from_options(options, &gate, &plan);
    if (!error)
        error = gate_load(&gate, &plan);
    const char *warning = error ? NULL : watchdog_warning();
    if (warning)
        notice("warning: %s", warning);
    return error;
}

COMMAND(load, .name = "load",
        .summary = "Put the gate in the kernel, and open the device to a policy",
        .options = "policy group cpu ",
        .help = "Loads the msr module, proves the gate on the running kernel, publishes the policy "
                "and only then opens the device nodes. Nothing stays running. Over a running gate "
                "it upgrades in place. --group needs no file, and grants the monitor profile.\n\n"
                "Examples:\n"
                "  msrgate load --group perf\n"
                "  msrgate load --policy /etc/msrgate/policy.yaml",
        .run = run_load);
