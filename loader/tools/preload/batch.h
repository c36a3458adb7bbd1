/* msr-safe's batches, as a loop of single accesses. The gate checks each of them, and trusts
 * nothing that happens here. */
#pragma once

#include "util/msr_safe.h"

/* `request` is the tool's pointer, and may be invalid. Returns 0 or a negative errno, as the module
 * would. Async-signal-safe, and may change errno. */
int batch_run(const struct batch *request);
