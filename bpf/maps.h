/* The maps. All are pinned, and handed from one set of programs to the next in an upgrade. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/query.h"
#include "bpf/state.h"

#define MAP(name, kind, key_type, value_type, entries, flags) \
    struct {                                                  \
        __uint(type, BPF_MAP_TYPE_##kind);                    \
        __uint(max_entries, entries);                         \
        __uint(map_flags, flags);                             \
        __type(key, key_type);                                \
        __type(value, value_type);                            \
    } name SEC(".maps")

#define SIZED_BY_LOADER 1

/* The only variable in .bss, which makes that a map that needs no lookup. */
struct gate_state state;

MAP(monitors, ARRAY, __u32, struct monitor_bank, 2, BPF_F_RDONLY_PROG);
MAP(cpus, ARRAY, __u32, struct cpu_record, SIZED_BY_LOADER, 0);
MAP(users, HASH, __u32, struct user_record, 4096, BPF_F_NO_PREALLOC);
MAP(events, HASH, struct log_key, struct log_entry, LOG_ENTRIES, BPF_F_NO_PREALLOC);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} doorbell SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(max_entries, SIZED_BY_LOADER);
            __uint(map_flags, POLICY_MAP_FLAGS);
            __uint(key_size, sizeof(__u32));
            __uint(value_size, sizeof(union cell));
        });
} policy SEC(".maps");

/* Fixed by the loader before the programs are verified. */
const volatile __u32 program_set;
const volatile struct table_extent tables[TABLE_COUNT]; /* a copy that the verifier can read */
const volatile bool may_write_user_memory;

INLINE void *map_at(void *map, __u32 key)
{
    return bpf_map_lookup_elem(map, &key);
}

INLINE struct user_record *user_record(__u32 uid)
{
    static const __u64 blank[sizeof(struct user_record) / sizeof(__u64)];
    struct user_record *user = map_at(&users, uid);

    if (user)
        return user;
    bpf_map_update_elem(&users, &uid, blank, BPF_NOEXIST);
    return map_at(&users, uid);
}
