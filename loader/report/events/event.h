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
};

/* A takeover is stored among its owner's refusals. */
static inline bool is_takeover(const struct event *event)
{
    return event->entry.verdict.reason == REASON_TAKEN_OVER;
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
/* Drops the events that ended before this time since boot, and the losses that came before those.
 */
void batch_drop_before(struct batch *batch, uint64_t since_ns);
void batch_free(struct batch *batch);
