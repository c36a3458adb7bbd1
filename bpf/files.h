/* The confined descriptors. `unload` counts them, and each carries its ticket. */
#pragma once

#include "bpf/table.h"

INLINE struct file_record *find_file(__u64 file)
{
    return table_find(&files, table_bits, file);
}

SUBROUTINE int record_file(__u64 file, __u32 uid, __u32 cpu)
{
    /* In an upgrade, the other set of programs has been here. */
    if (find_file(file))
        return 0;
    struct user_record *user = user_record(uid);
    if (!user)
        return -ENFILE;

    /* One user must leave room for the others. */
    bool within_share = __sync_fetch_and_add(&user->open_files, 1) < 1ULL << (table_bits - 1);
    struct file_record *record = within_share ? table_add(&files, table_bits, file) : NULL;
    if (!record) {
        __sync_fetch_and_sub(&user->open_files, 1);
        return -ENFILE;
    }
    record->slot.cpu = cpu;
    record->uid = uid;
    return 0;
}

INLINE void forget_file(struct file_record *record)
{
    struct user_record *user = map_at(&users, record->uid);
    struct gate_state *gate = gate_state();

    if (user)
        __sync_fetch_and_sub(&user->open_files, 1);
    for (int operation = OP_READ; gate && operation <= OP_WRITE; operation++)
        __sync_fetch_and_add(&gate->allowed[operation],
                             __sync_lock_test_and_set(&record->allowed[operation], 0));
    record->ticket = 0;
    table_remove(&record->slot);
}
