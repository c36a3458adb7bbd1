/* The privileges that the library pretends. */
#pragma once

#include <stdint.h>

enum pretence {
    NOT_READ_YET,
    NOTHING,
    PRETEND_RAWIO,
    PRETEND_ROOT,
};

/* What `run --pretend` asked for. */
enum pretence pretence(void);
uint64_t pretended_capabilities(void);
