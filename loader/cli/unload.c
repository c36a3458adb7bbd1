#include "cli/command.h"
#include "tools/change/lifecycle.h"

static int run_unload(const struct options *options)
{
    return gate_unload(options->force);
}

COMMAND(unload, .name = "unload",
        .summary = "Remove the gate, and make the device root's alone again", .options = "force ",
        .help = "Refuses while a confined descriptor is open, and names its holder: without the "
                "gate it would reach every register. With --force the gate closes instead: it "
                "stays in the kernel and refuses everything, until a later `unload` or `load`. "
                "Either way, temporary grants end and their registers are put back.\n\n"
                "Examples:\n"
                "  msrgate unload\n"
                "  msrgate unload --force",
        .run = run_unload);
