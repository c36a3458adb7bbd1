/* The users' records. upkeep.bpf.c forgets those of users who have left.
 *
 * The kernel may reuse a deleted record for another user at once, while a program still has its
 * address. So whoever needs a record to last first holds it, by raising `holds`. To forget a user,
 * the sweep changes `holds` from zero to BEING_FORGOTTEN in one step. Either the sweep sees the
 * hold and leaves the record, or the holder sees the mark. A holder who comes later still may have
 * raised the count of the record's next user, so it looks the uid up again. */
#pragma once

#include "bpf/maps.h"

#define BEING_FORGOTTEN (1ULL << 62)

/* For the maps that are keyed by uid. Makes a zeroed entry if there is none; NULL if it is full. */
INLINE void *entry_for_user(void *map, __u32 uid)
{
    void *entry = bpf_map_lookup_elem(map, &uid);

    if (entry)
        return entry;
    bpf_map_update_elem(map, &uid, blank_record, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, &uid);
}

INLINE void release_user(struct user_record *user)
{
    __sync_fetch_and_sub(&user->holds, 1);
}

/* NULL if the table is full, or the user is being forgotten at this moment. */
INLINE struct user_record *hold_user(__u32 uid)
{
    struct user_record *user = entry_for_user(&users, uid);

    if (!user || __sync_fetch_and_add(&user->holds, 1) >= BEING_FORGOTTEN)
        return NULL;
    if (address_of(map_at(&users, uid)) == address_of(user))
        return user;
    release_user(user);
    return NULL;
}

/* NULL if the user has none, as before the first policy with a monitor. */
INLINE struct tallies *tallies_of(struct user_record *user, __u32 uid)
{
    if (tallies_with_users)
        return &((struct user_with_tallies *)user)->tallies;

    void *map = map_in(&tallies_slot);

    return map ? map_at(map, uid) : NULL;
}

/* For a user who is held. Returns false if monitors may count, and there is no room for that. */
INLINE bool provide_tallies(__u32 uid)
{
    void *map = map_in(&tallies_slot);

    return !map || entry_for_user(map, uid);
}

/* Holds the record of a user who opens the device, after making room for it and in the log. */
SUBROUTINE int welcome_user(__u32 uid);
