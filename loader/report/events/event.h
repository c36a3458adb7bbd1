/* What the kernel logged: refusals, monitors that fired, and counters that perf took. */
#pragma once

#include "bpf/state.h"
#include "util/timestamp.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct event {
    uint32_t uid;
    enum log_kind kind;
    struct log_entry entry;
    char job[MAX_JOB_ID + 1], owner_job[MAX_JOB_ID + 1]; /* the ids for its numbers, or "" */
};

/* A takeover is stored among its owner's refusals. */
static inline bool is_takeover(const struct event *event)
{
    return event->entry.verdict.reason == REASON_TAKEN_OVER;
}

/* Such an entry names no register and no operation. */
static inline bool is_refused_open(const struct event *event)
{
    return event->entry.verdict.reason == REASON_OTHER_CGROUP && !event->entry.known;
}

static inline bool is_firing(const struct event *event)
{
    return event->kind == LOG_MONITOR;
}

/* Entries of one user and kind that newer ones overwrote before they were read. */
struct loss {
    uint32_t uid;
    enum log_kind kind;
    uint64_t count;
};

struct batch {
    struct event *events;
    struct loss *losses;
    size_t event_count, loss_count;
    uint64_t unlogged; /* events, of any user, that found the log full */
};

/* A fixed word, promised in JSON and in metrics. */
const char *log_kind_word(enum log_kind kind);

struct gate;

/* Copies the log of one user, or of ANY_USER, in no order and without `losses`. */
int batch_read(const struct gate *gate, uint32_t uid, struct batch *batch);
/* Fills in the ids of the events' jobs. */
void batch_name_jobs(struct batch *batch);
/* Drops the events that ended before this time since boot, and the losses that came before those.
 */
void batch_drop_before(struct batch *batch, uint64_t since_ns);
void batch_free(struct batch *batch);
