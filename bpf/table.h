/* Tables keyed by a kernel address: arrays in which each key tries its own series of places. A hash
 * map's lookup would cost as much as the rest of a read's check, and task storage can fail to find
 * what it holds. */
#pragma once

#include "bpf/maps.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
#define MAX_REACH 31

/* `hash` starts as the key. */
INLINE struct record *next_try(enum table_name table, __u64 *hash)
{
    *hash *= GOLDEN_RATIO;
    __u64 first = table == FILES ? 0 : tables[table].first; /* saves every access a load */
    struct record *record = &state.records[first + (*hash >> tables[table].shift)];

    barrier_var(record); /* or clang computes it twice */
    return record;
}

/* The key must not be 0. */
INLINE struct record *table_find(enum table_name table, __u64 key)
{
    __u64 hash = key;
    struct record *home = next_try(table, &hash);

    if (LIKELY(home->key == key))
        return home;
#pragma nounroll
    for (__u32 tries = 0; tries < MAX_REACH && tries < home->reach; tries++) {
        struct record *record = next_try(table, &hash);

        if (record->key == key)
            return record;
    }
    return NULL;
}

/* NULL when the table is full. No two callers may add the same key at once. */
INLINE struct record *table_add(enum table_name table, __u64 key)
{
    __u64 hash = key;
    struct record *home = next_try(table, &hash), *record = home;

#pragma nounroll
    for (__u32 tries = 0; tries <= MAX_REACH; tries++, record = next_try(table, &hash)) {
        if (__sync_val_compare_and_swap(&record->key, 0, key) == 0) {
            __sync_fetch_and_or(&home->reach, tries);
            return record;
        }
    }
    return NULL;
}

/* A stale ticket must be cleared first. Whoever adds a key overwrites the other fields. */
INLINE void table_remove(struct record *record)
{
    __sync_lock_test_and_set(&record->key, 0);
}
