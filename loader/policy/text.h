/* Cleans up the encodings, line ends and indentation with which editors save files. */
#pragma once

#include <stddef.h>

/* Gives UTF-8 with no byte order mark and no NUL, whose lines end in \n. Reports a fault. */
int text_decode(const char *path, const char *data, size_t size, char **text);
/* Replaces *text with a copy that is indented with spaces, as YAML demands. Reports a fault. */
int text_expand_tabs(const char *path, char **text);
unsigned text_line_at(const char *text, size_t offset);
