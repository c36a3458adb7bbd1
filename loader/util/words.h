#pragma once

#include <stddef.h>

/* The words of an option that may be repeated. */
struct words {
    const char **items;
    size_t count;
};
