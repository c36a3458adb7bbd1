/* The library's side of protocol.h. These are async-signal-safe, and may change errno. */
#pragma once

#include "tools/preload/batch_table.h"
#include "tools/preload/protocol.h"

#include <stdbool.h>

/* Whether `run` was given --merge. */
bool channel_merges_all(void);
/* Returns once the message is printed, so that it comes before the tool's own complaint. */
void channel_tell(const struct request *request);
/* NULL if the companion was never reached. A table stays mapped for good. */
const struct merge_table *channel_rules(void);
const struct batch_table *channel_batch_table(void);
/* A descriptor that reads as the user's own allowlist, or -1. */
int channel_allowlist(void);
