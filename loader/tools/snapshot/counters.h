/* Which bits of a saved register belong to which performance counter. Sets of counters are bitmaps,
 * numbered as in enum role. */
#pragma once

#include "bpf/state.h"
#include "tools/snapshot/snapshot.h"

uint64_t bits_of_counters(const struct saved_register *saved, uint64_t counters);
/* The counters that any of these bits belong to. */
uint64_t counters_of_bits(const struct saved_register *saved, uint64_t bits);
/* The bits of an event select or of the fixed control that make its counters run. */
uint64_t enable_bits(const struct saved_register *saved);

/* The counters that are stopped according to one CPU's part of a snapshot. */
uint64_t counters_saved_stopped(const struct snapshot *part);
/* The counters that now raise interrupts or write PEBS records, as only the kernel's do. */
uint64_t counters_of_kernel(const struct snapshot *part, struct registers *registers);
/* The counters that uid, or ANY_USER, owns. */
uint64_t counters_owned(const struct claims *claims, uint32_t uid);
