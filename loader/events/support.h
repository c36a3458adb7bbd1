/* Small things that the files of this folder share. */
#pragma once

#include <err.h>
#include <stdio.h>

#define NS_PER_SECOND 1000000000L
/* For qsort. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Builds *text, which is complete after fclose. Exits without memory, as util/memory.h does. */
static inline FILE *memory_stream(char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);

    if (!stream)
        errx(1, "out of memory");
    return stream;
}
