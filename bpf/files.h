/* The confined descriptors. `unload` counts them, and each carries its ticket. */
#pragma once

#include "bpf/table.h"

INLINE struct record *find_file(__u64 file)
{
    return table_find(FILES, file);
}

INLINE int record_file(__u64 file, __u32 uid)
{
    /* In an upgrade, the other set of programs has been here. */
    if (find_file(file))
        return 0;
    struct user_record *user = user_record(uid);
    if (!user)
        return -ENFILE;

    /* One user must leave half for the others. */
    bool within_share = __sync_fetch_and_add(&user->open_files, 1) < TABLE_SIZE(tables[FILES]) / 2;
    struct record *record = within_share ? table_add(FILES, file) : NULL;
    if (!record) {
        __sync_fetch_and_sub(&user->open_files, 1);
        return -ENFILE;
    }
    record->uid = uid;
    return 0;
}

INLINE void forget_file(struct record *record)
{
    struct user_record *user = map_at(&users, record->uid);

    if (user)
        __sync_fetch_and_sub(&user->open_files, 1);
    record->ticket = 0;
    table_remove(record);
}
