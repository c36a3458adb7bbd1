/* An event or a loss as named fields. JSON, the journal and a command's environment all get these
 * fields, and the plain text is their "message", so the four cannot disagree. */
#pragma once

#include "compile/resolve.h"
#include "report/events/event.h"
#include "util/json.h"

#define FORMER_MONITOR "a monitor of an earlier policy"

/* What is needed to turn the numbers in the log into names and times. */
struct legend {
    const struct machine *machine;
    const struct plan *plan;
    int64_t boot_ns; /* the wall clock's time at boot */
};

struct legend legend_now(const struct machine *machine, const struct plan *plan);

struct json_object *record_of_event(const struct legend *legend, const struct event *event);
/* The record for a firing whose log entry was overwritten, so that only the counts show it. */
struct json_object *record_of_lost_firing(uint32_t uid, const struct plan_monitor *monitor);
struct json_object *record_of_loss(const struct loss *loss);
struct json_object *record_of_unlogged(uint64_t count);
