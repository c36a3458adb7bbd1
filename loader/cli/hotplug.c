#include "cli/command.h"
#include "tools/change/lifecycle.h"
#include "util/report.h"

static int run_hotplug(const struct options *options)
{
    struct cpuset cpus = cpuset_all();

    if (options->operand_count && cpuset_parse(options->operands[0], &cpus))
        return failure(BAD_INPUT, "'%s' is not a CPU's number", options->operands[0]);
    return gate_hotplug(&cpus);
}

COMMAND(hotplug, .name = "hotplug", .summary = "Catch up with a CPU that has come online",
        .operands = "[CPU]", .max_operands = 1,
        .help = "udev runs this. It gives the CPU's new node its permissions and its other name, "
                "and reads the CPU's `keep` values again. After the msr module was reloaded, it "
                "calibrates again. With no gate loaded it does nothing.\n\n"
                "Examples:\n"
                "  msrgate hotplug 3",
        .run = run_hotplug);
