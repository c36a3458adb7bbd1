/* Why the gate refused a write with EBUSY. */
#pragma once

#include "cpu/machine.h"

#include <stdint.h>

/* Asks the gate who holds the counters that the write would have disturbed. `role` and `counter`
 * are those of the register's rule. The caller frees the phrase. */
char *why_busy(unsigned cpu, enum role role, unsigned counter, uint64_t value);
/* The same for a register of the uncore. */
char *why_unit_is_busy(const struct machine *machine, unsigned cpu, uint32_t msr, uint64_t value);
