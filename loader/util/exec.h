#pragma once

/* Becomes the command. Failing that, reports why and returns the exit status that a shell would. */
int exec_command(char **argv);
