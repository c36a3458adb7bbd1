/* The plan files of layout 2, which a gate that an earlier release loaded still has. Its job
 * records need no conversion. */
#pragma once

#include "compile/plan.h"

#include <stdio.h>

/* Reads what follows the file's signature. False if the file ends early. */
bool layout2_read_plan(FILE *stream, struct plan *plan);

/* A `msrgate run` that began before the upgrade reads `live` again at each change, and knows only
 * layout 2. If it failed, it would stop merging its tool's writes. So on an upgraded gate `live`
 * stays a file of layout 2 until `unload`. In place of its text, which `run` does not use, that
 * envelope carries `inner`: the same plan's file in the present layout. */
void layout2_write_envelope(FILE *stream, const struct plan *plan, const char *inner, size_t size);
