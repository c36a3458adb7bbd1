/* A set of strings, for doing a thing once. */
#pragma once

#include <stdbool.h>

/* Adds a copy of text to *seen, which starts as NULL. Returns whether it was new. */
bool first_time(void **seen, const char *text);
void seen_free(void **seen);
