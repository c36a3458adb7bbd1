/* Keeps one user from filling a table. Until it is half full, anyone may add to it. From then on,
 * only those who hold less than an eighth of it may. */
#pragma once

#include "bpf/claims.h"
#include "bpf/maps.h"

struct share_count {
    __u64 room;
    __u32 first_line;
    __u32 holder;
};

static inline long count_line(__u32 index, void *context)
{
    struct share_count *count = context;
    const struct holder_line *line = map_at(&holders, count->first_line + index);

    if (!line)
        return 1;
    for (__u32 i = 0; i < HOLDERS_PER_LINE; i++)
        count->room -= 1 ^ is_nonzero(line->holder[i] ^ count->holder);
    return 0;
}

/* The caller as a slot's holder, or 0 if the caller has used up their share of the table. Counting
 * the slots each time needs no record for each user, which would have to be reclaimed. */
INLINE __u32 holder_within_share(enum table_name table)
{
    const struct upkeep *books = map_at(&upkeep, 0);

    if (!books)
        return 0;
    /* The verifier does not know the copy in `state`, and so assumes nothing of `room`. */
    const __u64 size = TABLE_SIZE(state.tables[table]);
    struct share_count count = {.room = size / SHARES_PER_TABLE,
                                .first_line = state.tables[table].first / HOLDERS_PER_LINE,
                                .holder = calling_user() + 1};

    if (books->records[table] >= size / 2)
        bpf_loop((__u32)(size / HOLDERS_PER_LINE), count_line, &count, 0);
    return (__s64)count.room > 0 ? count.holder : 0;
}
