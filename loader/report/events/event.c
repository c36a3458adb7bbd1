#include "report/events/event.h"

#include "gate/job_names.h"
#include "gate/maps.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>
#include <sys/param.h>

const char *log_kind_word(enum log_kind kind)
{
    if (kind == LOG_AUDIT)
        return "audit";
    return kind == LOG_MONITOR ? "monitor" : "refusal";
}

/* Layout 2 logged a counter's owner in `min`, and its entries outlast an upgrade. */
static struct log_entry in_present_layout(struct log_entry entry)
{
    if (entry.verdict.reason == REASON_BUSY && entry.verdict.min) {
        entry.verdict.owner = (uint32_t)entry.verdict.min;
        entry.verdict.min = 0;
    }
    return entry;
}

int batch_read(const struct gate *gate, uint32_t uid, struct batch *batch)
{
    AUTO(table_free) struct table log = {0};
    int error = table_read(gate, MAP_LOG, &log);

    if (error)
        return error;
    const struct log_key *keys = log.keys;
    const struct log_entry *entries = log.values;
    for (size_t i = 0; i < log.count; i++) {
        if (uid == ANY_USER || uid == keys[i].uid)
            *APPEND(batch->events, batch->event_count) = (struct event){
                .uid = keys[i].uid, .kind = keys[i].kind, .entry = in_present_layout(entries[i])};
    }
    batch->unlogged = gate->state->unlogged;
    return 0;
}

void batch_name_jobs(struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++) {
        struct event *event = &batch->events[i];
        const struct log_entry *entry = &event->entry;
        const struct job_name own = job_named(entry->job, entry->last_ns);
        const struct job_name owners = job_named(entry->verdict.owner_job, entry->last_ns);

        memcpy(event->job, own.id, MAX_JOB_ID);
        memcpy(event->owner_job, owners.id, MAX_JOB_ID);
    }
}

/* How many of the lost entries may be as late as `since_ns`. Those before an entry that is known
 * to be earlier cannot. */
static uint64_t lost_since(const struct batch *batch, const struct loss *loss, uint64_t since_ns)
{
    uint64_t start = 0, end = 0, present = 0;

    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];

        if (event->uid != loss->uid || event->kind != loss->kind)
            continue;
        end = MAX(end, event->entry.sequence + 1);
        if (event->entry.last_ns < since_ns)
            start = MAX(start, event->entry.sequence + 1);
        else
            present++;
    }
    return start ? MIN(loss->count, end - start - MIN(present, end - start)) : loss->count;
}

void batch_drop_before(struct batch *batch, uint64_t since_ns)
{
    size_t losses = 0, events = 0;

    for (size_t i = 0; i < batch->loss_count; i++) {
        struct loss loss = batch->losses[i];

        loss.count = lost_since(batch, &loss, since_ns);
        if (loss.count)
            batch->losses[losses++] = loss;
    }
    for (size_t i = 0; i < batch->event_count; i++) {
        if (batch->events[i].entry.last_ns >= since_ns)
            batch->events[events++] = batch->events[i];
    }
    batch->loss_count = losses;
    batch->event_count = events;
}

void batch_free(struct batch *batch)
{
    free(batch->events);
    free(batch->losses);
    *batch = (struct batch){0};
}
