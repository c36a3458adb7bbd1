/* Arrays in files, as they lie in memory. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* For a stream from xopen_memstream. Exits when memory runs out. */
void array_write(FILE *stream, const void *elements, size_t count, size_t size);
/* The caller frees the result. Sets *whole to false if the file ends early or the count is absurd,
 * so that several arrays can be read before one check. */
void *array_read(FILE *stream, size_t count, size_t size, bool *whole);
