/* What `access` prints: the grants in force that apply to the caller. */
#pragma once

#include "report/caller.h"

/* Whether the caller can reach any register now. */
bool has_access(const struct caller *caller);
/* Profiles and long lists are summed up, unless `every_register` is set. */
void access_print(const struct caller *caller, bool every_register);
void access_print_json(const struct caller *caller);
