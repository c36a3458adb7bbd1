/* The catalog: the data under policy/, which is built into the program. */
#pragma once

#include "cpu/catalog/core.h"
#include "util/report.h"

/* Parsed on first use. A fault in the data is reported and ends the process. */
const struct catalog *catalog_get(void);
/* For the few features that the code itself asks about. */
feature_set feature_named(const char *name);

/* Without the prefixes MSR_ and IA32_, on which Intel's manual and Linux differ. */
const char *bare_name(const char *name);
/* By bare name, in any letter case. NULL if there is none. */
const struct known_register *register_named(const char *name);
/* The same, but reports an unknown name and suggests the nearest one. */
const struct known_register *find_register(const char *name, struct place place);
