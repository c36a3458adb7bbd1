/* One process that stands for thousands of users. The gate goes by who opened a descriptor. */
#pragma once

#include "harness.h"

#define FIRST_STRANGER 10000

/* For start_prepared: root, in the group perf, and allowed many descriptors. */
void prepare_to_crowd(void);
/* Opens CPU 0's node as this user, and returns the descriptor or a negative errno. */
int open_as_member(uid_t user);
/* How much of one of the gate's tables is in use, by `msrgate status`. */
uint64_t used_of(const char *table);
