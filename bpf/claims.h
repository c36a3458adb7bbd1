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

#pragma GCC unroll 1
    for (__u64 i = 0; i < GENERAL_COUNTERS; i++)
        counters |= is_nonzero(claims->general[i] ^ owner) << i;
#pragma GCC unroll 1
    for (__u64 i = 0; i < FIXED_COUNTERS; i++)
        counters |= is_nonzero(claims->fixed[i] ^ owner) << (FIRST_FIXED_COUNTER + i);
    return counters;
}

INLINE __u64 add_product(__u64 products, __u64 owner, __u64 writer)
{
    products |= owner * (owner ^ writer);
    asm volatile("" : "+r"(products) : : "memory"); /* or clang keeps all owners on the stack */
    return products;
}

/* Whether anybody but the writer owns a counter. It takes a third of the time of finding out which:
 * a product is zero only if the counter is free, or the writer's. */
INLINE __u64 has_other_owner(const struct claims *claims, __u64 writer)
{
    __u64 products = 0;

    for (__u32 i = 0; i < GENERAL_COUNTERS; i++)
        products = add_product(products, claims->general[i], writer);
    for (__u32 i = 0; i < FIXED_COUNTERS; i++)
        products = add_product(products, claims->fixed[i], writer);
    return products;
}

INLINE __u32 *owner_of(struct claims *claims, __u32 counter)
{
    if (counter >= FIRST_FIXED_COUNTER)
        return &claims->fixed[counter % FIXED_COUNTERS];
    return &claims->general[counter % GENERAL_COUNTERS];
}

INLINE __u32 fixed_field(__u64 control, __u64 index)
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

INLINE __u64 fixed_fields_changed(const struct claims *claims, __u64 value)
{
    __u64 changed = 0;

#pragma GCC unroll 1
    for (__u64 i = 0; i < FIXED_COUNTERS; i++)
        changed |= is_nonzero(fixed_field(value ^ claims->fixed_control, i))
                   << (FIRST_FIXED_COUNTER + i);
    return changed;
}

/* The other users' counters that this write would disturb. */
INLINE __u64 user_conflicts(struct claims *claims, const struct counter_write *write)
{
    if (write->role == ROLE_SELECT || write->role == ROLE_COUNT) {
        const __u32 owner = *owner_of(claims, write->counter);

        return owner && owner != write->writer ? 1ULL << (write->counter % 64) : 0;
    }
    if (write->role == ROLE_FILTER) {
        const __u32 holder = claims->filter[write->counter % COUNTER_FILTERS];

        return holder && holder != write->writer
                   ? ~counters_not_owned_by(claims, holder) & ALL_GENERAL
                   : 0;
    }
    if (!has_other_owner(claims, write->writer))
        return 0;

    const __u64 foreign =
        counters_not_owned_by(claims, write->writer) & counters_not_owned_by(claims, 0);

    if (write->role == ROLE_OVERFLOW)
        return write->value & foreign;
    if (write->role == ROLE_FIXED)
        return fixed_fields_changed(claims, write->value) & foreign;
    return (write->value ^ ~claims->paused) & foreign;
}

INLINE void note_select(struct claims *claims, const struct counter_write *write)
{
    __u32 *owner = owner_of(claims, write->counter);

    if (!*owner)
        claims->paused &= ~(1ULL << (write->counter % 64));
    *owner = write->value & SELECT_ENABLE ? write->writer : 0;
}

INLINE void note_fixed_control(struct claims *claims, const struct counter_write *write)
{
#pragma GCC unroll 1
    for (__u64 i = 0; i < FIXED_COUNTERS; i++) {
        if (!claims->fixed[i])
            claims->paused &= ~(1ULL << (FIRST_FIXED_COUNTER + i));
        if (!claims->fixed[i] || claims->fixed[i] == write->writer)
            claims->fixed[i] = fixed_field(write->value, i) & FIXED_FIELD_RINGS ? write->writer : 0;
    }
    claims->fixed_control = write->value;
}

/* Returns the user_conflicts. If there are none, it records the write. The caller holds the CPU's
 * lock. */
INLINE __u64 claim_counters(struct claims *claims, const struct counter_write *write)
{
    const __u64 conflicts = user_conflicts(claims, write);

    if (conflicts)
        return conflicts;
    if (write->role == ROLE_SELECT)
        note_select(claims, write);
    else if (write->role == ROLE_GLOBAL)
        claims->paused = ~write->value;
    else if (write->role == ROLE_FIXED)
        note_fixed_control(claims, write);
    else if (write->role == ROLE_FILTER)
        claims->filter[write->counter % COUNTER_FILTERS] = write->writer;
    return 0;
}
