/* What can stand between a user and a counter although the policy allows the access, and what to
 * do about it. `stat`, `run`, `release` and `selftest` share these words. */
#pragma once

#include <stdint.h>

struct json_object;
struct verdict;

/* A set of these is stored as the bits of an unsigned. */
enum obstacle {
    OBSTACLE_OWN_COUNTERS = 1 << 0,
    OBSTACLE_OTHER_USER = 1 << 1,
    OBSTACLE_PERF = 1 << 2,
    OBSTACLE_WATCHDOG = 1 << 3,
    OBSTACLE_TAKEOVER = 1 << 4,
    OBSTACLE_LOCKDOWN = 1 << 5,
    OBSTACLE_ALLOW_WRITES = 1 << 6,
    OBSTACLE_LOCKDOWN_OR_ALLOW_WRITES = 1 << 7,
    OBSTACLE_OTHER_USER_UNCORE = 1 << 8,
    OBSTACLE_PERF_UNCORE = 1 << 9,
    OBSTACLE_RESCTRL = 1 << 10,
};

#define RESERVE_FIX "a grant with `reserve: true` keeps perf off its CPUs"

/* Who holds a counter, given the gate's answer about it. None if there was no answer. */
unsigned obstacle_of_state(int counter_state);
/* Why the driver has refused a write with EPERM. */
unsigned obstacle_to_writing(void);
/* Why it would, as far as the caller can read the kernel's settings. None if nothing shows. */
unsigned obstacle_before_writing(void);

/* Each cause and its cure. NULL for the empty set. The caller frees it. */
char *obstacles_describe(unsigned obstacles);
/* The same on stderr, a line for each. */
void obstacles_report(unsigned obstacles);
/* Adds "causes", an array of fixed words. */
void json_add_obstacles(struct json_object *object, unsigned obstacles);
/* Adds "counters", "holder" and "holder_user": which counters a verdict is about, and who has them.
 */
void json_add_holder(struct json_object *object, const struct verdict *verdict);

/* "general0,fixed1", or NULL for the empty set. The caller frees it. */
char *counter_names(uint64_t counters);
