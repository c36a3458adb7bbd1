#include "util/exec.h"

#include "util/inherited.h"
#include "util/report.h"

#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

int exec_command(char **argv)
{
    inherited_hand_on();
    execvp(*argv, argv);
    return system_failure("cannot run %s", *argv) == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
