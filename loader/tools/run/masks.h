/* One user's write masks, as the library behind `run` merges with them. */
#pragma once

#include "compile/image.h"
#include "tools/preload/protocol.h"

/* The caller frees the table. */
struct merge_table *masks_collect(const struct plan *plan, const struct identity *who);
size_t masks_size(const struct merge_table *table);
