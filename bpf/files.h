/* The table of confined descriptors. `unload` counts them, and each carries its ticket. It is an
 * array with linear probing because a hash map's lookup would double the cost of a read. */
#pragma once

#include "bpf/maps.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

INLINE __u32 home_slot(__u64 file)
{
    return (__u32)(file * GOLDEN_RATIO >> (64 - file_table_bits));
}

static long slot_holds(__u32 distance, void *context)
{
    const __u64 *file = context;
    const struct file_slot *slot = map_at(&files, home_slot(*file) + distance);

    return slot && slot->file == *file;
}

INLINE struct file_slot *find_slot(__u64 file)
{
    struct file_slot *home = map_at(&files, home_slot(file));

    if (!home || home->file == file)
        return home;
    if (!home->reach)
        return NULL;
    /* bpf_loop returns how many steps it took. */
    __u64 wanted = file;
    long steps = bpf_loop(home->reach + 1, slot_holds, &wanted, 0);
    struct file_slot *last = map_at(&files, home_slot(file) + (__u32)steps - 1);
    return last && last->file == file ? last : NULL;
}

static long take_if_free(__u32 distance, void *context)
{
    const __u64 *file = context;
    struct file_slot *home = map_at(&files, home_slot(*file));
    struct file_slot *slot = map_at(&files, home_slot(*file) + distance);

    if (!home || !slot || __sync_val_compare_and_swap(&slot->file, 0, *file) != 0)
        return 0;
    __sync_fetch_and_or(&home->reach, distance);
    return 1;
}

INLINE bool take_slot(__u64 file, __u32 uid)
{
    __u64 wanted = file;

    bpf_loop(MAX_FILE_REACH + 1, take_if_free, &wanted, 0);
    struct file_slot *slot = find_slot(file);
    if (slot)
        slot->uid = uid;
    return slot;
}

SUBROUTINE int record_file(__u64 file, __u32 uid)
{
    /* In an upgrade, the other set of programs has been here. */
    if (find_slot(file))
        return 0;
    struct user_record *user = user_record(uid);
    if (!user)
        return -ENFILE;

    /* One user must leave room for the others. */
    __u64 share = 1ULL << (file_table_bits - 1);
    if (__sync_fetch_and_add(&user->open_files, 1) < share && take_slot(file, uid))
        return 0;
    __sync_fetch_and_sub(&user->open_files, 1);
    return -ENFILE;
}

INLINE void free_slot(struct file_slot *slot)
{
    struct user_record *user = map_at(&users, slot->uid);
    struct gate_state *gate = gate_state();

    if (user)
        __sync_fetch_and_sub(&user->open_files, 1);
    for (int operation = OP_READ; gate && operation <= OP_WRITE; operation++)
        __sync_fetch_and_add(&gate->allowed[operation],
                             __sync_lock_test_and_set(&slot->allowed[operation], 0));
    /* The slot's next file must not inherit the ticket. */
    slot->ticket = 0;
    __sync_lock_test_and_set(&slot->file, 0);
}
