#include "cli/command.h"
#include "tools/change/grants.h"
#include "util/cleanup.h"
#include "util/report.h"

static int run_revoke(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    int error = job_check_id(options->operands[0]);

    if (error || (geteuid() != 0 && !gate_is_loaded()))
        return error;
    error = gate_lock(&gate) ?: gate_attach_pinned(&gate);
    if (error == -ENOENT && gate_is_loaded())
        return failure(error, "the gate's programs are gone; see `msrgate doctor`");
    /* Without a gate there is no grant to end. */
    if (error == -ENOENT)
        return 0;
    return error ? error : job_revoke(&gate, options->operands[0]);
}

COMMAND(revoke_command, .name = "revoke", .summary = "End a grant and put its registers back",
        .operands = "ID", .min_operands = 1, .max_operands = 1, .run = run_revoke,
        .help = "Ends access at once, also on descriptors that are open. Then restores the "
                "registers and frees the counters, except those that another grant or user still "
                "needs. An ID that is not granted is no error.\n\n"
                "Example:\n"
                "  msrgate revoke job-17");
