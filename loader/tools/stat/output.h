/* A finished session's totals, for people and for programs. */
#pragma once

#include "tools/stat/session.h"

#include <json-c/json.h>
#include <stdio.h>

void session_print(const struct session *session, const struct cpuset *cpus, FILE *stream);
struct json_object *session_json(const struct session *session, const struct cpuset *cpus);
