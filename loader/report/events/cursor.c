#include "report/events/cursor.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/order.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/* The kernel drops the newest entries of a stream, up to this many, only when they are among the
 * oldest of the whole log. So a gap among those is not counted as a loss: another CPU may have
 * taken that sequence number, and still be storing its entry. */
#define UNSETTLED 16U
#define CURSOR_VERSION 1
#define MAX_CURSOR_BYTES (16U << 20)

struct stored_cursor {
    uint32_t version;
    uint32_t log_id;
    uint64_t unlogged;
    uint64_t mark_count;
    struct mark marks[];
};

static struct mark mark_of(const struct event *event)
{
    return (struct mark){event->uid, event->kind, event->entry.sequence, event->entry.count};
}

/* A stream is the entries of one user, kind and visit, which share a sequence. */
static int compare_streams(const struct mark *a, const struct mark *b)
{
    return ORDER(a->uid, b->uid) ?: ORDER(a->kind, b->kind) ?: ORDER(VISIT_START(a->sequence), VISIT_START(b->sequence));
}

static int compare_marks(const void *a, const void *b)
{
    const struct mark *first = a, *second = b;

    return compare_streams(first, second) ?: ORDER(first->sequence, second->sequence);
}

static int by_mark(const void *a, const void *b)
{
    struct mark first = mark_of(a), second = mark_of(b);

    return compare_marks(&first, &second);
}

static int by_time(const void *a, const void *b)
{
    const struct event *first = a, *second = b;

    return ORDER(first->entry.last_ns, second->entry.last_ns) ?: by_mark(a, b);
}

/* A mark records one entry that the cursor has seen. Returns the last mark of key's stream whose
 * sequence number is at most key's, or NULL. */
static const struct mark *mark_up_to(const struct cursor *cursor, const struct mark *key)
{
    const struct mark next = {.uid = key->uid, .kind = key->kind, .sequence = key->sequence + 1};
    size_t end = count_below(&next, cursor->marks, cursor->mark_count, sizeof(next), compare_marks);

    return end && !compare_streams(&cursor->marks[end - 1], key) ? &cursor->marks[end - 1] : NULL;
}

/* Where the newest `count` entries of a stream begin. */
static uint64_t start_of_last(const struct mark *newest, uint64_t count)
{
    const uint64_t start = VISIT_START(newest->sequence);

    return newest->sequence - start >= count ? newest->sequence + 1 - count : start;
}

/* Adds one stream's new entries to `news`, and counts the lost ones. An entry is settled once it is
 * no longer among the newest UNSETTLED. Those from `from` up to `to` have settled since the last
 * reading, and each of them is lost unless that reading or this one shows it. */
static void advance_stream(const struct cursor *cursor, const struct event *events, size_t count,
                           unsigned depth, struct batch *news)
{
    const struct mark newest = mark_of(&events[count - 1]);
    const struct mark *last_seen = mark_up_to(cursor, &newest);
    const uint64_t from =
        last_seen ? start_of_last(last_seen, MIN(depth, UNSETTLED)) : VISIT_START(newest.sequence);
    const uint64_t to = start_of_last(&newest, MIN(depth, UNSETTLED));
    uint64_t lost = to - from;

    /* An entry that the last reading showed does not count as lost. */
    for (size_t i = last_seen ? (size_t)(last_seen - cursor->marks) + 1 : 0; i-- > 0;) {
        if (compare_streams(&cursor->marks[i], &newest) || cursor->marks[i].sequence < from)
            break;
        lost -= cursor->marks[i].sequence < to;
    }
    for (size_t i = 0; i < count; i++) {
        const struct mark now = mark_of(&events[i]);
        const struct mark *before = mark_up_to(cursor, &now);
        bool seen = before && before->sequence == now.sequence;

        if (seen ? now.count <= before->count : now.sequence < start_of_last(&newest, depth))
            continue;
        struct event *event = APPEND(news->events, news->event_count);
        *event = events[i];
        event->entry.count -= seen ? (uint32_t)before->count : 0;
        lost -= !seen && now.sequence >= from && now.sequence < to;
    }
    if (lost)
        *APPEND(news->losses, news->loss_count) = (struct loss){newest.uid, newest.kind, lost};
}

struct batch cursor_advance(struct cursor *cursor, struct batch *log, unsigned depth)
{
    struct batch news = {.unlogged = log->unlogged - cursor->unlogged};
    struct mark *marks = xcalloc(log->event_count, sizeof(*marks));

    if (log->event_count)
        qsort(log->events, log->event_count, sizeof(*log->events), by_mark);
    for (size_t i = 0; i < log->event_count; i++)
        marks[i] = mark_of(&log->events[i]);
    for (size_t start = 0, end = 1; end <= log->event_count; end++) {
        if (end < log->event_count && !compare_streams(&marks[start], &marks[end]))
            continue;
        advance_stream(cursor, log->events + start, end - start, depth, &news);
        start = end;
    }
    if (news.event_count)
        qsort(news.events, news.event_count, sizeof(*news.events), by_time);
    free(cursor->marks);
    *cursor = (struct cursor){marks, log->event_count, log->unlogged};
    return news;
}

void cursor_free(struct cursor *cursor)
{
    free(cursor->marks);
    *cursor = (struct cursor){0};
}

int cursor_save(const struct cursor *cursor, const char *path, uint32_t log_id)
{
    size_t size = sizeof(struct stored_cursor) + cursor->mark_count * sizeof(struct mark);
    AUTO_FREE struct stored_cursor *stored = xcalloc(1, size);

    *stored = (struct stored_cursor){CURSOR_VERSION, log_id, cursor->unlogged, cursor->mark_count};
    for (size_t i = 0; i < cursor->mark_count; i++)
        stored->marks[i] = cursor->marks[i];
    return file_replace(path, stored, size, 0600);
}

void cursor_load(struct cursor *cursor, const char *path, uint32_t log_id)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *data = NULL;
    size_t size;

    if (fd < 0 || file_read_all(fd, MAX_CURSOR_BYTES, &data, &size) ||
        size < sizeof(struct stored_cursor))
        return;
    const struct stored_cursor *stored = (const void *)data;
    size_t count = (size - sizeof(*stored)) / sizeof(struct mark);
    if (stored->version != CURSOR_VERSION || stored->log_id != log_id ||
        stored->mark_count != count)
        return;
    *cursor = (struct cursor){xcalloc(count, sizeof(struct mark)), count, stored->unlogged};
    memcpy(cursor->marks, stored->marks, count * sizeof(struct mark));
}
