#include "report/status.h"
#include "cli/command.h"
#include "util/cleanup.h"

#include <errno.h>

static int run_status(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_open(&gate);

    /* The lock is released before printing, because looking up account names may be slow, and so
     * may whoever reads the output. */
    gate_unlock(&gate);
    if (error == -ENOENT && options->json)
        puts("{\"state\":\"unloaded\"}");
    return error ? error : status_print(&gate, options->json);
}

COMMAND(status, .name = "status",
        .summary = "Show what is loaded, its counts and the counters' owners", .options = "json ",
        .help = "Needs root. Exits 1 if no gate is loaded.\n\n"
                "Examples:\n"
                "  msrgate status\n"
                "  msrgate status --json",
        .run = run_status);
