/* Tells what is new in the log. Each reader has its own cursor, so readers cannot disturb each
 * other. */
#pragma once

#include "report/events/event.h"

struct mark {
    uint32_t uid;
    uint32_t kind;
    uint64_t sequence;
    uint64_t count;
};

/* Starts zeroed. The cursor remembers every entry that it has seen, not just each user's newest,
 * because two CPUs can store their entries out of order. */
struct cursor {
    struct mark *marks; /* sorted */
    size_t mark_count;
    uint64_t unlogged;
};

/* Given the whole log, returns what the cursor has not seen, oldest first. An entry that has gained
 * repeats is returned again, with the count of the new repeats. Of each user and kind, only the
 * newest `depth` entries are returned. Older ones that were never seen are counted as lost. */
struct batch cursor_advance(struct cursor *cursor, struct batch *log, unsigned depth);
void cursor_free(struct cursor *cursor);

/* `log_id` tells the logs of different loads apart. */
int cursor_save(const struct cursor *cursor, const char *path, uint32_t log_id);
/* Leaves the cursor at the start unless the file is whole and belongs to this log. */
void cursor_load(struct cursor *cursor, const char *path, uint32_t log_id);
