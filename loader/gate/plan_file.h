/* Plans as files under /run. Only root writes them. */
#pragma once

#include "compile/plan.h"
#include "util/paths.h"

/* The plan in force, without the kept values, for commands that run unprivileged. */
#define LIVE_PLAN_PATH RUN_DIRECTORY "/live"

/* The file of one generation's plan. The caller frees the string. */
char *plan_path(uint32_t generation);
int plan_save(const struct plan *plan, const char *path, unsigned mode);
/* Writes the file that is to replace LIVE_PLAN_PATH, in a layout that the programs which read the
 * present file understand (see layout2.h). */
int plan_save_live(const struct plan *plan, const char *path);
/* Also reads the files of earlier layouts. Returns -ENOENT, without a message, if there is no such
 * file, and reports other failures. */
int plan_load(const char *path, struct plan *plan);
