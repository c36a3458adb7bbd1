/* Differences between policies, on one model or several, in words or as JSON. */
#pragma once

#include "compile/difference.h"
#include "cpu/machine.h"
#include "report/diff/summary.h"

struct json_object;

/* Both add what differs on one machine: to the summary, or to a JSON array. */
void summarize_difference(struct summary *summary, const struct machine *machine,
                          const struct difference *difference);
void json_add_difference(struct json_object *array, const struct machine *machine,
                         const struct difference *difference);
