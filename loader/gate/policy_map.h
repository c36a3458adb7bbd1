/* The map of one policy. It holds the image, which the programs read, and after that the plan,
 * compressed, which only commands read. So one map write puts both in force: a change needs no room
 * under /run, and no command can start from a plan that is out of date. */
#pragma once

#include "compile/image.h"

/* The descriptor of a new, frozen map, or a negative errno. `layout` is the gate's. */
int policy_map_create(const struct plan *plan, const struct image *image, uint32_t layout);
/* Returns -ENODATA, without a message, for a map of layout 2, which holds only an image. */
int policy_map_read_plan(int map, struct plan *plan);
