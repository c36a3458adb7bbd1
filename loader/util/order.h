/* Sorting and searching. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* For numbers, and for structures that begin with one. */
static inline int by_leading_u32(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* How many elements of a sorted array come before the key, which bsearch cannot tell. */
static inline size_t count_below(const void *key, const void *array, size_t count, size_t size,
                                 int (*compare)(const void *, const void *))
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare((const char *)array + middle * size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
