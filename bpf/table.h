/* Tables keyed by a kernel address: arrays with linear probing. A hash map's lookup would cost as
 * much as the rest of a read's check, and task storage can fail to find what it holds. */
#pragma once

#include "bpf/maps.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

struct probe {
    void *table;
    __u64 key;
    __u32 home;
};

INLINE __u32 home_of(__u64 key, __u32 bits)
{
    return (__u32)(key * GOLDEN_RATIO >> (64 - bits));
}

static long holds_key(__u32 distance, void *context)
{
    const struct probe *probe = context;
    const struct slot *slot = map_at(probe->table, probe->home + distance);

    return slot && slot->key == probe->key;
}

static long take_if_free(__u32 distance, void *context)
{
    const struct probe *probe = context;
    struct slot *home = map_at(probe->table, probe->home);
    struct slot *slot = map_at(probe->table, probe->home + distance);

    if (!home || !slot || __sync_val_compare_and_swap(&slot->key, 0, probe->key) != 0)
        return 0;
    __sync_fetch_and_or(&home->reach, distance);
    return 1;
}

INLINE void *probe_slots(void *table, __u32 bits, __u64 key, __u32 reach,
                         long (*is_wanted)(__u32 distance, void *probe))
{
    struct probe probe = {.table = table, .key = key, .home = home_of(key, bits)};
    __u32 steps = (__u32)bpf_loop(reach + 1, is_wanted, &probe, 0);
    struct slot *last = map_at(table, home_of(key, bits) + steps - 1);

    return last && last->key == key ? last : NULL;
}

/* The key must not be 0. */
INLINE void *table_find(void *table, __u32 bits, __u64 key)
{
    struct slot *home = map_at(table, home_of(key, bits));

    if (!home || __builtin_expect(home->key == key, 1))
        return home;
    return home->reach ? probe_slots(table, bits, key, home->reach, holds_key) : NULL;
}

/* NULL when the table is full. No two callers may add the same key at once. */
INLINE void *table_add(void *table, __u32 bits, __u64 key)
{
    return probe_slots(table, bits, key, MAX_REACH, take_if_free);
}

/* The caller first clears whatever the slot's next user must not inherit. */
INLINE void table_remove(struct slot *slot)
{
    __sync_lock_test_and_set(&slot->key, 0);
}
