/* Points in time, spelt as systemd.time(7) spells them. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND 1000000000L

/* Gives nanoseconds since 1970. A zone is UTC, Z or an offset; without one the time is local.
 * -EINVAL if the text is no such time. Prints nothing. */
int parse_timestamp(const char *text, time_t now, int64_t *ns);
