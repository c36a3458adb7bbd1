/* Getting the preloaded library of `run` into a program. */
#pragma once

#include <stdbool.h>

#define RUN_LIBRARY "libmsrgate-run.so"

/* The library that was installed with this program. Reports a failure. The caller frees the path.
 */
int program_find_library(char **path);
/* Sets the environment so that programs started from here load the library. `pretence` is NULL,
 * "rawio" or "root". */
int program_preload(bool merge, const char *pretence);
/* Why the program that execvp would run will not load it ("is statically linked"), or NULL. */
const char *program_obstacle(const char *command);
