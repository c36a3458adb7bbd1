/* Taking entries out of the log, which both its writers and its upkeep do. */
#pragma once

#include "bpf/maps.h"

INLINE void count_displaced(const struct log_key *key)
{
    struct upkeep *books = map_at(&upkeep, 0);
    const __u64 kind = opaque(key->kind);

    if (books && kind < LOG_KIND_COUNT)
        __sync_fetch_and_add(&books->displaced[kind], 1);
}

INLINE void drop_entry(const struct log_key *key)
{
    if (bpf_map_delete_elem(&events, key))
        return;
    __sync_fetch_and_sub(&state.log_entries, 1);
    count_displaced(key);
}
