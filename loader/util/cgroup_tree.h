/* This machine's hierarchy of control groups. */
#pragma once

#include "util/cgroup.h"
#include "util/report.h"

/* Returns BAD_INPUT, and says why, if no process here could ever get a grant on this path. If the
 * grant has no user or group, warns where a user could make the group or enter it. */
int cgroup_check_grant(const char *path, bool has_subject, struct place place);
