/* Who may write a performance counter that is in use. A user claims a counter by enabling it, and
 * owns it until they disable it. A job with a control group counts as a user of its own. Pure, so
 * that the proofs and unit tests compile it too. */
#pragma once

#include "bpf/state.h"

#define SELECT_ENABLE (1ULL << 22)
#define FIXED_FIELD_BITS 4
#define FIXED_FIELD 0xfULL
#define FIXED_FIELD_RINGS 0x3ULL
#define ALL_GENERAL ((1ULL << GENERAL_COUNTERS) - 1)
#define ALL_FIXED (((1ULL << FIXED_COUNTERS) - 1) << FIRST_FIXED_COUNTER)

struct counter_write {
    __u64 value;
    __u64 kernel_counters; /* those that perf is using */
    __u32 writer;          /* an owner, plus one */
    __u8 role;
    __u8 counter;
    __u8 unit, index_in_box; /* for a role of the uncore */
};

/* 1 or 0, without a branch. In a loop the verifier would follow every combination of branches. */
INLINE __u64 is_nonzero(__u32 number)
{
    __u64 carried = (__u64)number + 0xffffffffU;

    asm volatile("" : "+r"(carried));
    return carried >> 32;
}

INLINE __u64 counters_not_owned_by(const struct claims *claims, __u32 owner)
{
    __u64 counters = 0;

    for (__u32 i = 0; i < GENERAL_COUNTERS; i++)
        counters |= is_nonzero(claims->general[i] ^ owner) << i;
    for (__u32 i = 0; i < FIXED_COUNTERS; i++)
        counters |= is_nonzero(claims->fixed[i] ^ owner) << (FIRST_FIXED_COUNTER + i);
    return counters;
}

/* Whether anybody but the writer owns a counter. It takes a third of the time of finding out which:
 * a product is zero only if the counter is free, or the writer's. */
INLINE __u64 has_other_owner(const struct claims *claims, __u64 writer)
{
    __u64 products = 0;

    for (__u32 i = 0; i < GENERAL_COUNTERS; i++)
        products |= claims->general[i] * (claims->general[i] ^ writer);
    for (__u32 i = 0; i < FIXED_COUNTERS; i++)
        products |= claims->fixed[i] * (claims->fixed[i] ^ writer);
    return products;
}

INLINE __u32 *owner_of(struct claims *claims, __u32 counter)
{
    if (counter >= FIRST_FIXED_COUNTER)
        return &claims->fixed[counter % FIXED_COUNTERS];
    return &claims->general[counter % GENERAL_COUNTERS];
}

INLINE __u32 fixed_field(__u64 control, __u32 index)
{
    return control >> (index * FIXED_FIELD_BITS) & FIXED_FIELD;
}

/* The counters of perf's that this write would disturb. */
INLINE __u64 kernel_conflicts(const struct counter_write *write)
{
    __u64 active = write->kernel_counters & (ALL_GENERAL | ALL_FIXED);

    if (write->role == ROLE_GLOBAL)
        return active & ~write->value;
    if (write->role == ROLE_OVERFLOW)
        return active & write->value;
    if (write->role == ROLE_FIXED)
        return active & ALL_FIXED;
    if (write->role == ROLE_FILTER)
        return active & ALL_GENERAL;
    return active & 1ULL << (write->counter % 64);
}

/* Whether the write is to one counter, whose owner is the writer or nobody and stays the same.
 * That can be read from a single word, so the caller needs no lock. */
INLINE int owner_unchanged(struct claims *claims, const struct counter_write *write)
{
    if (LIKELY(write->role == ROLE_SELECT))
        return claims->general[write->counter % GENERAL_COUNTERS] ==
               (write->value & SELECT_ENABLE ? write->writer : 0);
    __u32 owner = *owner_of(claims, write->counter);
    return write->role == ROLE_COUNT && (!owner || owner == write->writer);
}

/* Each of these four records the write and returns 0, or returns the counters that forbid it. */

INLINE __u64 claim_one(struct claims *claims, const struct counter_write *write)
{
    __u32 *owner = owner_of(claims, write->counter);
    __u64 counter = 1ULL << (write->counter % 64);

    if (*owner && *owner != write->writer)
        return counter;
    if (write->role == ROLE_SELECT) {
        if (!*owner)
            claims->paused &= ~counter;
        *owner = write->value & SELECT_ENABLE ? write->writer : 0;
    }
    return 0;
}

INLINE __u64 claim_fixed(struct claims *claims, const struct counter_write *write, __u64 foreign)
{
    __u64 changed = 0;

    for (__u32 i = 0; i < FIXED_COUNTERS; i++)
        changed |= is_nonzero(fixed_field(write->value ^ claims->fixed_control, i))
                   << (FIRST_FIXED_COUNTER + i);
    if (changed & foreign)
        return changed & foreign;
    for (__u32 i = 0; i < FIXED_COUNTERS; i++) {
        __u64 counter = 1ULL << (FIRST_FIXED_COUNTER + i);

        if (!claims->fixed[i])
            claims->paused &= ~counter;
        if (!claims->fixed[i] || claims->fixed[i] == write->writer)
            claims->fixed[i] = fixed_field(write->value, i) & FIXED_FIELD_RINGS ? write->writer : 0;
    }
    claims->fixed_control = write->value;
    return 0;
}

INLINE __u64 claim_global(struct claims *claims, const struct counter_write *write, __u64 foreign)
{
    __u64 disturbed = (write->value ^ ~claims->paused) & foreign;

    if (!disturbed)
        claims->paused = ~write->value;
    return disturbed;
}

INLINE __u64 claim_filter(struct claims *claims, const struct counter_write *write)
{
    __u32 *holder = &claims->filter[write->counter % COUNTER_FILTERS];

    if (*holder && *holder != write->writer) {
        __u64 counting = ~counters_not_owned_by(claims, *holder) & ALL_GENERAL;

        if (counting)
            return counting;
    }
    *holder = write->writer;
    return 0;
}

/* Returns the other users' counters that the write would disturb. If there are none, it records
 * the write. The caller holds the CPU's lock. */
INLINE __u64 claim_counters(struct claims *claims, const struct counter_write *write)
{
    if (write->role == ROLE_SELECT || write->role == ROLE_COUNT)
        return claim_one(claims, write);
    if (write->role == ROLE_FILTER)
        return claim_filter(claims, write);

    __u64 foreign = 0;

    if (has_other_owner(claims, write->writer)) {
        asm volatile("" ::: "memory"); /* or clang keeps all 24 owners on the stack */
        foreign = counters_not_owned_by(claims, write->writer) & counters_not_owned_by(claims, 0);
    }
    if (write->role == ROLE_OVERFLOW)
        return write->value & foreign;
    return write->role == ROLE_FIXED ? claim_fixed(claims, write, foreign)
                                     : claim_global(claims, write, foreign);
}
