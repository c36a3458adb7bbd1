#include "cli/command.h"
#include "tools/run/companion.h"
#include "tools/run/program.h"
#include "util/exec.h"
#include "util/report.h"

#include <string.h>

static int run(const struct options *options)
{
    const char *pretence = options->pretend;

    if (pretence && strcmp(pretence, "rawio") != 0 && strcmp(pretence, "root") != 0)
        return failure(BAD_INPUT, "--pretend takes rawio or root, not '%.64s'", pretence);

    const char *program = options->operands[0];
    const char *obstacle = program_obstacle(program);
    int error = program_preload(options->merge, pretence) ?: companion_start();

    if (error)
        return error;
    if (obstacle)
        notice("%s %s, so `run` cannot help it: it gets plain access, and no refusal is explained",
               program, obstacle);
    return exec_command(options->operands);
}

COMMAND(
    run_command, .name = "run", .summary = "Run an unmodified tool that plain access cannot serve",
    .operands = "[--] COMMAND [ARGUMENT...]", .options = "merge pretend ",
    .help =
        "Serves tools that write from threads or under a debugger, and tools that check "
        "their own privileges. Each distinct refusal is explained once on stderr. So "
        "is a counter that perf takes while the command runs, and one that the command leaves "
        "running. No privilege is needed or given. A device opened as msr_safe merges even without "
        "--merge, and msr-safe's batch device works.\n\n"
        "The exit status is the command's own; 127 if it is not found, 126 if it cannot "
        "be run.\n\n"
        "Examples:\n"
        "  msrgate run -- turbostat --quiet sleep 1\n"
        "  msrgate run -- likwid-perfctr -M 0 -C 0-3 -g BRANCH -m ./solver\n"
        "  msrgate run --merge -- wrmsr -p 2 0x38d 0x777\n"
        "  msrgate run --pretend rawio -- collectd -f",
    .min_operands = 1, .max_operands = ANY_NUMBER_OF_OPERANDS, .runs_program = true, .run = run);
