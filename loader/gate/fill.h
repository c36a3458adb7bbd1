/* How full the gate's tables are. */
#pragma once

#include "gate/gate.h"

#define FILL_COUNT 7

struct fill {
    const char *table; /* a fixed word, promised in JSON and in metrics */
    size_t used, capacity;
    bool crowded; /* so full that some users may soon be turned away */
};

int gate_read_fill(const struct gate *gate, struct fill fill[FILL_COUNT]);
