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

/* The interrupt enables, which a `keep` rule always treats as zero. perf leaves them set when it
 * stops a counter. If they were kept, a user who started that counter would raise interrupts. */
static inline uint64_t never_kept_bits(enum role role)
{
    if (role == ROLE_SELECT)
        return SELECT_INTERRUPT;
    return role == ROLE_FIXED ? FIXED_INTERRUPT * EVERY_FIXED_FIELD : 0;
}

/* The bits of an event select or of the fixed control that make its counters run. */
static inline uint64_t enable_bits_of_role(enum role role)
{
    if (role == ROLE_SELECT)
        return SELECT_ENABLE;
    return role == ROLE_FIXED ? FIXED_FIELD_RINGS * EVERY_FIXED_FIELD : 0;
}

static inline uint64_t in_fixed_field(unsigned index, uint64_t bits)
{
    return bits << (index * FIXED_FIELD_BITS);
}
