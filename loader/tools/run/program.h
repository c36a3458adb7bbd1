/* Getting the preloaded library of `run` into a program. */
#pragma once

#include <stdbool.h>

/* Sets the environment so that programs started from here load the library. */
int program_preload(bool merge);
/* Why the program that execvp would run will not load it ("is statically linked"), or NULL. */
const char *program_obstacle(const char *command);
