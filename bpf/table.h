/* Tables keyed by a kernel address. Each is an array, in which a key tries its own series of slots.
 * A BPF hash map's lookup would cost as much as the rest of a read's check, and a lookup in task
 * storage can fail although the entry is there. */
#pragma once

#include "bpf/maps.h"

#define MAX_REACH 31

/* `hash` starts as the key. */
INLINE struct slot *next_try(enum table_name table, __u64 *hash)
{
    *hash *= GOLDEN_RATIO;
    __u64 first = table == FILES ? 0 : tables[table].first; /* saves every access a load */
    struct slot *slot = &state.slots[first + (*hash >> tables[table].shift)];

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
    for (__u32 tries = 0; tries < MAX_REACH && tries < home->reach; tries++) {
        struct slot *slot = next_try(table, &hash);

        if (slot->key == key)
            return slot;
    }
    return NULL;
}

/* NULL when the table is full. No two callers may add the same key at once. The record still holds
 * what its last user left in it. */
INLINE void *table_add(enum table_name table, __u64 key)
{
    __u64 hash = key;
    struct slot *home = next_try(table, &hash), *slot = home;

#pragma nounroll
    for (__u32 tries = 0; tries <= MAX_REACH; tries++, slot = next_try(table, &hash)) {
        if (__sync_val_compare_and_swap(&slot->key, 0, key) == 0) {
            __sync_fetch_and_or(&home->reach, tries);
            return slot;
        }
    }
    return NULL;
}

INLINE void table_remove(void *record)
{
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
