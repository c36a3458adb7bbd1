/* Counts and the figures that follow from them, for people and for programs. */
#pragma once

#include "tools/stat/session.h"

#include <json-c/json.h>

struct interval {
    const struct session *part; /* holds the counts and the seconds of this interval alone */
    unsigned number;            /* from 1 */
    double elapsed;             /* from the start of the measurement to the end of this interval */
};

/* The caller frees each result. */
char *session_table(const struct session *session, const struct cpuset *cpus);
char *interval_table(const struct interval *interval, const struct cpuset *cpus);
struct json_object *session_json(const struct session *session, const struct cpuset *cpus);
struct json_object *interval_json(const struct interval *interval, const struct cpuset *cpus);
