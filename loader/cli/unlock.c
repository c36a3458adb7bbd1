#include "cli/command.h"

#include "gate/gate.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/report.h"

static int run_unlock(const struct options *options)
{
    AUTO(gate_close) struct gate gate = {0};
    uint32_t uid;

    if (account_parse(SUBJECT_USER, options->operands[0], &uid))
        return BAD_INPUT;
    int error = gate_open(&gate);
    return error ? error : gate_unlock_user(&gate, uid);
}

COMMAND(unlock_command, .name = "unlock", .summary = "End a user's lockout", .operands = "USER",
        .min_operands = 1, .max_operands = 1,
        .help = "USER is a name or a number. Descriptors that are open work again at once. It is "
                "no error if the user is not locked out. `msrgate monitor list` shows who is.\n\n"
                "Example:\n"
                "  msrgate unlock alice",
        .run = run_unlock);
