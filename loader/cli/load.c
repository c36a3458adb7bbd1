#include "cli/planning.h"
#include "tools/change/lifecycle.h"
#include "util/cleanup.h"
#include "util/report.h"

static int run_load(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO(inspection_close) struct inspection fresh = {0};

    if (options->policy && options->group)
        return failure(BAD_INPUT, "give --policy or --group, not both");
    if (options->keep_watchdog && !options->group)
        return failure(BAD_INPUT, "--keep-watchdog goes with --group; a policy file has the key "
                                  "`watchdog` instead");
    if (options->profile && !options->group)
        return failure(BAD_INPUT, "--profile goes with --group");
    int error = gate_prepare(&gate);
    bool is_first = !gate.state;

    if (!error)
        error = plan_from_options(options, &gate, &fresh);
    if (!error)
        error = gate_load(&gate, &fresh.plan);
    if (error)
        return error;
    if (is_first && options->group && !options->profile)
        notice("group %s has the profile monitor; tools may need more, as in "
               "`--profile likwid,energy`",
               options->group);
    warn_of_watchdog(&gate.plan);
    return 0;
}

COMMAND(load, .name = "load",
        .summary = "Put the gate in the kernel, and open the device to a policy",
        .options = "policy group profile keep-watchdog cpu ",
        .help = "Loads the msr module, proves the gate on the running kernel, publishes the policy "
                "and only then opens the device nodes. Nothing stays running. Over a running gate "
                "it upgrades in place. --group needs no file. It grants the monitor profile, or "
                "those of --profile, and pauses the NMI watchdog, which would take a counter.\n\n"
                "Examples:\n"
                "  msrgate load --group perf\n"
                "  msrgate load --group perf --profile likwid,energy\n"
                "  msrgate load --policy /etc/msrgate/policy.yaml",
        .run = run_load);
