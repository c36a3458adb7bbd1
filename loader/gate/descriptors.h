/* The confined descriptors that are open now. */
#pragma once

#include "gate/gate.h"

struct descriptors {
    size_t count;
    uint64_t allowed[2]; /* accesses through them, by enum operation */
};

int count_descriptors(const struct gate *gate, struct descriptors *descriptors);
/* Names, on stderr, the users who opened them and the processes that hold an msr device. */
void report_holders(const struct gate *gate);
