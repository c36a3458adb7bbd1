#include "tools/import/import.h"

#include "cli/command.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

static int run_import(const struct options *options)
{
    const struct import_request request = {options->operands[0], options->group ?: "msr",
                                           options->cpu, options->drop_dangerous};
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *stream = xopen_memstream(&text, &size);
    const int status = import_policy(&request, stream);

    fclose(stream);
    if (status < 0)
        return status;
    if (options->output)
        return file_replace(options->output, text, size, 0644) ?: status;
    fputs(text, stdout);
    return status;
}

COMMAND(import, .name = "import", .summary = "Turn msr-safe's allowlists into a policy",
        .operands = "FILE|DIRECTORY", .min_operands = 1, .max_operands = 1,
        .options = "group cpu output drop-dangerous ",
        .help = "Prints a policy that allows the group, by default msr, exactly what each list "
                "does, on the CPU model that the list is for. That model comes from --cpu, from a "
                "name such as al_06_55, or else from this machine. Comments point out the hazards. "
                "With --drop-dangerous each change is listed, and the policy passes `check "
                "--strict`. Needs no privilege. Exit status: 0 done; 1 a faulty list of the "
                "directory was left out; 2 nothing was imported.\n\n"
                "Examples:\n"
                "  msrgate import /dev/cpu/msr_allowlist -o /etc/msrgate/policy.yaml\n"
                "  msrgate import --drop-dangerous --group power /usr/share/msr-safe/allowlists",
        .run = run_import);
