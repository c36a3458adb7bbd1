/* Reads the log, and sleeps until there is more. It holds the gate's lock only while it opens the
 * gate, so a slow or stopped reader delays nobody. */
#pragma once

#include "gate/gate.h"
#include "report/events/cursor.h"
#include "report/events/record.h"

struct watch {
    struct gate gate; /* its plan follows `apply` */
    struct machine *machine;
    struct cursor cursor;
    uint32_t log_id;
    uint32_t uid;      /* whose events to read */
    unsigned depth;    /* for cursor_advance */
    unsigned pause_ms; /* the pause between wake-ups, which limits the work under a flood */
    struct timespec earliest_wake;
    int poller, changes;
    const uint64_t *producer; /* the doorbell's two positions; NULL until watch_listen */
    uint64_t *consumer;
};

#define WATCH_DEFAULTS                                                                 \
    {                                                                                  \
        .uid = ANY_USER, .depth = LOG_ENTRIES_PER_USER, .pause_ms = 100, .poller = -1, \
        .changes = -1                                                                  \
    }

/* Use: AUTO(watch_close) struct watch watch = WATCH_DEFAULTS. Every failure is reported. */
int watch_open(struct watch *watch);
/* As watch_open, for a reader that will call watch_sleep. */
int watch_listen(struct watch *watch);
void watch_close(struct watch *watch);

/* What was logged since the last call. */
int watch_read(struct watch *watch, struct batch *news);
/* Returns when there may be news, or the policy changed. Fails once the gate is unloaded. */
int watch_sleep(struct watch *watch);
struct legend watch_legend(const struct watch *watch);
