#include "report/status.h"
#include "cli/command.h"
#include "util/cleanup.h"
#include "util/report.h"

static int run_status(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = gate_open(&gate);
    const struct proof proof = error ? (struct proof){0} : hooks_prove();

    /* The lock is released before printing, because looking up account names may be slow, and so
     * may whoever reads the output. */
    gate_unlock(&gate);
    if (error == -ENOENT && options->json)
        puts("{\"state\":\"unloaded\"}");
    if (!error)
        error = status_print(&gate, &proof, options->json);
    if (!error && proof.state == HOOKS_FAIL)
        error = failure(-EIO, "the gate is not in force; " HOOKS_FAIL_ADVICE);
    return error;
}

COMMAND(status, .name = "status",
        .summary = "Show what is loaded, its counts and the counters' owners", .options = "json ",
        .help = "Needs root. Makes forbidden test accesses, to prove that the kernel runs the "
                "gate's hooks. Exits 1 if no gate is loaded, or if one of them got through.\n\n"
                "Examples:\n"
                "  msrgate status\n"
                "  msrgate status --json",
        .run = run_status);
