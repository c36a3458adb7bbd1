/* Users and groups, by name or number. */
#pragma once

#include "bpf/abi.h"

#include <stdint.h>

/* -ENOENT if the name is unknown, -ERANGE for a number that is no id. Prints nothing. */
int account_id(enum subject_kind kind, const char *name, uint32_t *id);
/* The same for a word of the command line. Reports a fault and returns BAD_INPUT. */
int account_parse(enum subject_kind kind, const char *name, uint32_t *id);
/* "group" or "user" */
const char *account_noun(enum subject_kind kind);
/* The name as printable text, or else the number. */
char *account_name(enum subject_kind kind, uint32_t id);
