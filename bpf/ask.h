/* Questions that a confined user can put to the gate, as ioctls on an msr descriptor. They are
 * about that descriptor's opener and CPU, and never reach the driver.
 *
 * A hook can return nothing but an error, so the ioctl always fails, and errno is ANSWER_BASE plus
 * the answer. A lower errno means that no gate answered: the descriptor is not confined, or the
 * gate is older than these questions. Only msrgate's own commands should ask them. */
#pragma once

#include <linux/ioctl.h>

/* Exists while the gate answers. An older one would log a question as a refused access. */
#define ANSWERS_PATH "/run/msrgate/answers"

#define ANSWER_BASE 2048
#define ANSWER_LIMIT 1024

/* The argument is a counter, numbered as in enum role. The answer is a set of counter_state. */
#define ASK_COUNTER_STATE _IO('c', 0xe0)

enum counter_state {
    COUNTER_YOURS = 1,
    COUNTER_OTHER_USERS = 2,
    COUNTER_PERFS = 4,
    COUNTER_WATCHDOGS = 8,  /* comes with COUNTER_PERFS */
    COUNTER_DISTURBED = 16, /* still yours, but perf has spoiled its count since you claimed it */
};

/* How many times perf has taken or disturbed a counter of the opener's on this CPU, modulo
 * ANSWER_LIMIT. A counter that is disturbed repeatedly counts once between two questions. Only a
 * change between two answers has a meaning. Users whose uids are 64 apart share one number. */
#define ASK_TAKEOVERS _IO('c', 0xe1)
