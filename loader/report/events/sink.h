/* Where records go. Each sink frees the record that it is given. */
#pragma once

#include "report/events/record.h"

typedef int sink(struct json_object *record);

sink sink_text, sink_json;
/* These two name each field in capitals after a prefix: "first_time" becomes MSRGATE_FIRST_TIME. */
sink sink_journal, sink_environment;

/* Sends the losses, then the events. Stops at the first failure. */
int batch_send(const struct batch *batch, const struct legend *legend, sink *send);
