/* Allocation that exits with status 1 when memory runs out. The gate is safe wherever the loader
 * stops, so there is nothing better to do. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Appends a zeroed element to a heap array that only APPEND has grown, and yields its address. */
#define APPEND(array, count) \
    ((array) = grow_array((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])

void *grow_array(void *array, size_t count, size_t size);
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* Adds a phrase to *text, after the separator unless *text is still NULL. */
void xappend(char **text, const char *separator, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Builds *text, which is complete after fclose. */
FILE *xopen_memstream(char **text, size_t *size) __attribute__((returns_nonnull));
