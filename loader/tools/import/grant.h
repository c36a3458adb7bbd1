/* Writes one allowlist as a grant of a policy. */
#pragma once

#include "cpu/machine.h"
#include "tools/import/import.h"

/* Reports the hazards, or the changes that removed them. Returns BAD_INPUT for a faulty list, and
 * -ENODATA, with a warning, for one that allows nothing. It then writes nothing. */
int import_grant(const struct import_request *request, const char *path,
                 const struct machine *machine, FILE *policy);
