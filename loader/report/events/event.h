/* What the kernel logged: refusals, and monitors that fired. */
#pragma once

#include "bpf/state.h"

#include <stddef.h>
#include <stdint.h>

#define NS_PER_SECOND 1000000000L

struct event {
    uint32_t uid;
    enum log_kind kind;
    struct log_entry entry;
};

/* Entries of one user and kind that gave way to that user's newer ones. */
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

struct gate;

/* Copies the log of one user, or of ANY_USER, in no order and without `losses`. */
int batch_read(const struct gate *gate, uint32_t uid, struct batch *batch);
void batch_free(struct batch *batch);
