#pragma once

#include <stdint.h>

/* Reads a whole decimal or 0x number. -EINVAL if it is none, -ERANGE above max. Prints nothing. */
int parse_number(const char *text, uint64_t max, uint64_t *number);
