/* Makes /dev/cpu/msr_batch seem to exist. An open of it yields /dev/null, with a mark. */
#pragma once

#include <stdbool.h>

/* Call this after a call on `path` has failed. If it is true, make the call again on
 * BATCH_STAND_IN. Otherwise errno is the one to return. */
bool batch_device_was_meant(const char *path);
#define BATCH_STAND_IN "/dev/null"
/* Returns the descriptor, or -1 with errno set. */
int batch_device_open(int flags);
