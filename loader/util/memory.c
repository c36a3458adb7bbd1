#include "util/memory.h"

#include "util/cleanup.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *pointer)
{
    if (!pointer)
        errx(1, "out of memory");
    return pointer;
}

void *grow_array(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        array = checked(reallocarray(array, count ? 2 * count : 1, size));
    memset((char *)array + count * size, 0, size);
    return array;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *memory, size_t size)
{
    return checked(realloc(memory, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

static char *xvasprintf(const char *format, va_list arguments)
{
    char *text;

    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void xappend(char **text, const char *separator, const char *format, ...)
{
    AUTO_FREE char *before = *text;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *phrase = xvasprintf(format, arguments);
    va_end(arguments);
    *text = before ? xasprintf("%s%s%s", before, separator, phrase) : xstrdup(phrase);
}

FILE *xopen_memstream(char **text, size_t *size)
{
    return checked(open_memstream(text, size));
}
