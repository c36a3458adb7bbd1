#include "report/events/event.h"

#include "gate/maps.h"
#include "util/cleanup.h"
#include "util/memory.h"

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

void batch_free(struct batch *batch)
{
    free(batch->events);
    free(batch->losses);
    *batch = (struct batch){0};
}
