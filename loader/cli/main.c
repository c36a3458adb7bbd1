#include "cli/command.h"
#include "util/inherited.h"
#include "util/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const struct command *const __start_commands[] __attribute__((weak));
extern const struct command *const __stop_commands[] __attribute__((weak));

static void print_usage(FILE *stream)
{
    fputs("Usage: msrgate COMMAND [OPTION...]\n"
          "Lets chosen users reach /dev/cpu/N/msr, within a policy that the kernel enforces.\n\n",
          stream);
    for (const struct command *const *entry = __start_commands; entry < __stop_commands; entry++)
        fprintf(stream, "  %-9s %s\n", (*entry)->name, (*entry)->summary);
    fputs("\n`msrgate COMMAND --help` gives options and examples.\n"
          "Exit status: 0 done or allowed, 1 failed or refused, 2 bad usage or bad policy.\n",
          stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return BAD_INPUT;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("msrgate " MSRGATE_VERSION);
        return 0;
    }
    for (const struct command *const *entry = __start_commands; entry < __stop_commands; entry++) {
        if (strcmp(argv[1], (*entry)->name) == 0) {
            struct options options = options_parse(*entry, argc - 1, argv + 1);

            return (*entry)->run(&options);
        }
    }
    return failure(BAD_INPUT, "no command is named '%s'; see `msrgate --help`", argv[1]);
}

int main(int argc, char **argv)
{
    int status = inherited_set_aside() ?: dispatch(argc, argv);

    if (fflush(stdout) || ferror(stdout)) {
        inherited_deliver_sigpipe();
        status = status ?: system_failure("cannot write the output");
    }
    if (status < 0)
        return status == BAD_INPUT ? 2 : 1;
    return status;
}
