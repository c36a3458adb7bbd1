/* Counters by name, and who owns them. */
#pragma once

#include "gate/gate.h"

struct ownership {
    unsigned cpu;
    unsigned counter; /* numbered as in enum role */
    uint32_t uid;
};

/* "general0", "fixed2" */
char *counter_name(unsigned counter);
/* The caller frees the array. */
int gate_read_owners(const struct gate *gate, struct ownership **owners, size_t *count);
