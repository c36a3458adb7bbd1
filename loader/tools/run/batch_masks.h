/* One user's masks, as the library behind `run` returns them from a batch. */
#pragma once

#include "compile/plan.h"
#include "tools/preload/batch_table.h"

/* The caller frees the table. CPUs from cpu_count on have no masks. */
struct batch_table *batch_masks_collect(const struct plan *plan, const struct identity *who,
                                        unsigned cpu_count);
