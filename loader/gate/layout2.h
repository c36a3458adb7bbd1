/* Reading the plan files of layout 2, for a gate that an earlier release loaded. That release's job
 * records need no conversion. */
#pragma once

#include "compile/plan.h"

#include <stdio.h>

/* Reads what follows the file's signature. False if the file ends early. */
bool layout2_read_plan(FILE *stream, struct plan *plan);

/* A `msrgate run` that began before an upgrade rereads the file `live` at each change of policy,
 * and understands only layout 2. If it could not read the file, it would stop merging its tool's
 * writes. So on an upgraded gate, `live` stays a layout-2 file until `unload`. We call that file an
 * envelope: its `text` array, which `run` does not use, holds `inner`, the same plan's file in the
 * present layout. */
void layout2_write_envelope(FILE *stream, const struct plan *plan, const char *inner, size_t size);
