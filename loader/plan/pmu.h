/* The layout of the counters' control registers, which Intel and AMD share. */
#pragma once

#include "bpf/claims.h"

#include <stdint.h>

#define SELECT_USER (1ULL << 16)
#define SELECT_KERNEL (1ULL << 17)
#define SELECT_INTERRUPT (1ULL << 20)

/* Within one counter's field of the fixed control. */
#define FIXED_KERNEL 0x1ULL
#define FIXED_USER 0x2ULL
#define FIXED_INTERRUPT 0x8ULL
#define EVERY_FIXED_FIELD 0x11111111ULL

static inline uint64_t in_fixed_field(unsigned index, uint64_t bits)
{
    return bits << (index * FIXED_FIELD_BITS);
}
