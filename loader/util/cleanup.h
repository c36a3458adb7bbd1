/* Variables that release what they hold when they leave scope. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointer)
#define AUTO_CLOSE AUTO(close_descriptor)
#define AUTO_FCLOSE AUTO(close_stream)

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}
