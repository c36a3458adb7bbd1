/* Plans as they are stored: in the policy's map, and in a file for users. */
#pragma once

#include "compile/plan.h"
#include "util/paths.h"

#include <sys/stat.h>

/* The last layout in which plans changed. Commands that users started before an upgrade read the
 * live plan again, so this number rises only when it must. */
#define PLAN_LAYOUT 3

/* The plan in force, without the kept values, for commands that run unprivileged. */
#define LIVE_PLAN_PATH RUN_DIRECTORY "/live"

/* This bit of PIN_ROOT's mode says that LIVE_PLAN_PATH could not be written. Every user can see it,
 * and root can set it even when /run is full or read-only, because PIN_ROOT is a mount of its own.
 */
#define LIVE_IS_OUTDATED S_ISVTX
bool live_is_outdated(void);

/* The caller frees the result of either. The second is the next content of LIVE_PLAN_PATH, in a
 * layout that the programs which read the present file understand (see layout2.h). */
char *plan_format(const struct plan *plan, size_t *size);
char *plan_format_live(const struct plan *plan, size_t *size);
/* Also reads earlier layouts. `name` is for messages. */
int plan_parse(const char *name, char *content, size_t size, struct plan *plan);
/* Returns -ENOENT, without a message, if there is no such file. Reports other failures, among them
 * -ESTALE for a LIVE_PLAN_PATH that is out of date. */
int plan_load(const char *path, struct plan *plan);
