/* Users and groups, by name or number. */
#pragma once

#include "bpf/abi.h"

#include <stdint.h>

/* -EINVAL if the text is no number, and -ERANGE if the number is no id. */
int account_number(const char *text, uint32_t *id);
/* -ENOENT if the name is unknown, -ERANGE for a number that is no id. Prints nothing. */
int account_id(enum subject_kind kind, const char *name, uint32_t *id);
/* The same for a word of the command line. Reports a fault and returns BAD_INPUT. */
int account_parse(enum subject_kind kind, const char *name, uint32_t *id);
/* "group", "user" or "cgroup" */
const char *account_noun(enum subject_kind kind);
/* The name as printable text, or else the number. */
char *account_name(enum subject_kind kind, uint32_t id);
/* From now on, all calls of account_name together wait at most this long for a directory service.
 * This starts a child process, which ends with the caller. */
void account_names_limit(int milliseconds);
#define NAMES_PATIENCE_MS 5000 /* of the reports that must work when the directory does not */
