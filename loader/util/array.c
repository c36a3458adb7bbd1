#include "util/array.h"

#include "util/memory.h"

#include <err.h>

#define MAX_ELEMENTS (1U << 28)

void array_write(FILE *stream, const void *elements, size_t count, size_t size)
{
    if (count && fwrite(elements, size, count, stream) != count)
        errx(1, "out of memory");
}

void *array_read(FILE *stream, size_t count, size_t size, bool *whole)
{
    if (count > MAX_ELEMENTS)
        *whole = false;
    if (!count || !*whole)
        return NULL;
    void *elements = xcalloc(count, size);

    *whole = fread(elements, size, count, stream) == count;
    return elements;
}
