/* Comparisons for qsort and bsearch. */
#pragma once

#include <stdint.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* For numbers, and for structures that begin with one. */
static inline int by_leading_u32(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}
