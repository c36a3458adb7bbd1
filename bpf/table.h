/* Tables keyed by a kernel address. Each is an array, in which a key tries its own series of slots.
 * A BPF hash map's lookup would cost as much as the rest of a read's check, and a lookup in task
 * storage can fail although the entry is there. */
#pragma once

#include "bpf/maps.h"
#include "bpf/shares.h"

#define MAX_REACH 31

/* `hash` starts as the key. The slot is hash >> shift, but a shift by a variable costs more. */
INLINE struct slot *next_try(enum table_name table, __u64 *hash)
{
    *hash *= GOLDEN_RATIO;
    __u64 first = table == FILES ? 0 : tables[table].first; /* saves every access a load */
    struct slot *slot = &state.slots[first + ((*hash >> 32) * table_sizes[table] >> 32)];

    barrier_var(slot); /* or clang computes it twice */
    return slot;
}

/* The key must not be 0. */
INLINE void *table_find(enum table_name table, __u64 key)
{
    __u64 hash = key;
    struct slot *home = next_try(table, &hash);

    if (LIKELY(home->key == key))
        return home;
#pragma nounroll
    for (__u64 tries = 0; tries < MAX_REACH && tries < home->reach; tries++) {
        struct slot *slot = next_try(table, &hash);

        if (slot->key == key)
            return slot;
    }
    return NULL;
}

/* A slot that a gate of layout 2 filled has no holder, and one that it freed may still have one. */
INLINE void set_holder(enum table_name table, const struct slot *slot, __u32 holder)
{
    const __u64 index = (address_of(slot) - address_of(state.slots)) / sizeof(*slot);
    struct holder_line *line = map_at(&holders, (__u32)(index / HOLDERS_PER_LINE));
    struct upkeep *books = map_at(&upkeep, 0);

    if (!line || !books)
        return;
    const __u32 former = __sync_lock_test_and_set(&line->holder[index % HOLDERS_PER_LINE], holder);

    __sync_fetch_and_add(&books->records[table], (__u32)(!!holder - !!former));
}

INLINE struct slot *take_free_slot(enum table_name table, __u64 key)
{
    __u64 hash = key;
    struct slot *home = next_try(table, &hash), *slot = home;

#pragma nounroll
    for (__u64 tries = 0; tries <= MAX_REACH; tries++, slot = next_try(table, &hash)) {
        if (__sync_val_compare_and_swap(&slot->key, 0, key) == 0) {
            /* BPF has no atomic operation on 16 bits. This leaves the upper ones as they are. */
            __sync_fetch_and_or((__u32 *)&home->reach, (__u32)tries);
            return slot;
        }
    }
    return NULL;
}

/* NULL when the table, or the caller's share of it, is full. No two callers may add the same key at
 * once. The record still holds what its last user left in it. */
INLINE void *table_add(enum table_name table, __u64 key)
{
    const __u32 holder = holder_within_share(table);
    struct slot *slot = holder ? take_free_slot(table, key) : NULL;

    if (slot)
        set_holder(table, slot, holder);
    return slot;
}

INLINE void table_remove(enum table_name table, void *record)
{
    set_holder(table, record, 0);
    __sync_lock_test_and_set(&((struct slot *)record)->key, 0);
}

INLINE struct file_record *find_file_record(__u64 file)
{
    return table_find(FILES, file);
}

INLINE struct ioctl_note *find_ioctl_note(const struct task_struct *task)
{
    return table_find(IOCTLS, address_of(task));
}
