#include "report/events/event.h"

#include "gate/maps.h"
#include "util/cleanup.h"
#include "util/memory.h"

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
            *APPEND(batch->events, batch->event_count) =
                (struct event){.uid = keys[i].uid, .kind = keys[i].kind, .entry = entries[i]};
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
