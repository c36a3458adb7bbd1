#include "report/access.h"
#include "cli/command.h"
#include "util/cleanup.h"

#include <errno.h>

static int run_access(const struct options *options)
{
    AUTO(caller_close) struct caller caller = {0};
    int error = caller_open(&caller);

    if (error == -ENOENT && options->json)
        puts("{\"state\":\"unloaded\"}");
    if (error)
        return error;
    if (options->json)
        access_print_json(&caller);
    else
        access_print(&caller, options->all);
    return has_access(&caller) ? 0 : 1;
}

COMMAND(access_command, .name = "access", .summary = "List the registers that you may use now",
        .options = "all json ",
        .help = "Needs no privilege, and reads no register. It goes by this process's user and "
                "groups, and includes the grants of jobs. Exits 1 if you may use nothing.\n\n"
                "Examples:\n"
                "  msrgate access\n"
                "  msrgate access --all",
        .run = run_access);
