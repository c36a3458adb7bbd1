/* Questions that a confined user can put to the gate, as ioctls on an msr descriptor. They are
 * about that descriptor's opener and CPU, and never reach the driver.
 *
 * A hook can return nothing but an error, so the ioctl always fails, and errno is ANSWER_BASE plus
 * the answer. A lower errno means that no gate answered: the descriptor is not confined, or the
 * gate is older than these questions. Only msrgate's own commands should ask them. */
#pragma once

#include "bpf/abi.h"

#include <linux/ioctl.h>

/* Exists while the gate answers. An older one would log a question as a refused access. */
#define ANSWERS_PATH "/run/msrgate/answers"

/* The mode of an `open` that is only for questions. Linux takes it as neither reading nor writing.
 * The gate refuses it like any other, but does not log that. */
#define OPEN_TO_ASK 3

#define ANSWER_BASE 2048
#define ANSWER_LIMIT 1024

/* The argument is a counter or a unit, numbered as in enum role. The answer is a set of
 * counter_state. */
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

/* The argument is a group's id in the initial user namespace. The answer is 1 if the opener is in
 * that group, and otherwise 0. Inside a user namespace a process cannot tell that itself. */
#define ASK_IN_GROUP _IO('c', 0xf0)

/* The argument is a position below CGROUP_PATH_SIZE. The answer is that byte of the path of the
 * opener's control group, which a process inside a cgroup namespace cannot see itself. */
#define ASK_CGROUP _IO('c', 0xf2)

/* What would the gate say to this access now? The access is not made, counted or logged, and claims
 * nothing. The argument points to a struct trial, and the answer is one byte of the result. */
#define ASK_TRIAL _IO('c', 0xf1)

struct trial {
    __u64 value;
    __u32 msr;
    __u16 operation;
    __u16 byte; /* which byte of struct trial_result to answer with */
};

/* The verdict is the one that the log would hold. It tells kept bits only to a user who may read
 * the register, and a counter's owner only to a user whom nothing else keeps from the write. */
struct trial_result {
    struct verdict verdict;
    __u32 uid; /* the opener's, in the initial user namespace */
    __u32 spare;
};
