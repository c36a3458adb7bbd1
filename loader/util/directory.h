/* Lookups in the account database, which may be served by a directory service that hangs.
 *
 * `ms_left` is how long the caller will wait, or NULL for ever. The time that the lookup took is
 * subtracted. When none is left, the answer comes from /etc/passwd or /etc/group alone, as it would
 * if the service had said that it is down. These functions print nothing. */
#pragma once

#include "bpf/abi.h"

#include <stdint.h>

/* -ENOENT if the name is unknown. -ETIMEDOUT if time ran out and the name is not a local one. */
int directory_find_id(enum subject_kind kind, const char *name, int *ms_left, uint32_t *id);
/* NULL if the id has no name, or time ran out. The caller frees the name. */
char *directory_find_name(enum subject_kind kind, uint32_t id, int *ms_left);
/* Ends the child process that lookups with a limit have started. */
void directory_close(void);
