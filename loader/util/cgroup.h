/* Paths of control groups. They start at the root of the version 2 hierarchy, as the line "0::" of
 * /proc/PID/cgroup shows them, and have no closing slash. Nothing here looks at the machine. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>

#define MAX_CGROUP_PATH (CGROUP_PATH_SIZE - 2)
#define OPEN_CGROUP_WARNING \
    "a user could make or enter %s, and so get this grant; name a user or group beside it"

/* Each of these two fills in the path and returns NULL, or returns what is wrong with the text. */
const char *cgroup_parse(const char *text, char path[CGROUP_PATH_SIZE]);
/* Where systemd runs a system service that has no Slice= of its own. */
const char *cgroup_of_service(const char *unit, char path[CGROUP_PATH_SIZE]);

/* Whether `inner` is `outer` or lies below it. An empty `outer` contains everything. */
bool cgroup_contains(const char *outer, const char *inner);
/* Whether it is in the part of the hierarchy that systemd fills with users' own processes. */
bool cgroup_is_for_logins(const char *path);
