/* A user, groups and a control group, as grants see them. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct identity {
    uint32_t uid;     /* NO_UID when only groups are asked about */
    uint32_t *groups; /* the primary one included, in any order */
    size_t group_count;
    char cgroup[CGROUP_PATH_SIZE]; /* may be cut short; "" if it is unknown */
    bool confined_root;            /* uid 0 without CAP_SYS_RAWIO, as in a container */
};
#define NO_UID UINT32_MAX

static inline bool identity_is_root(const struct identity *who)
{
    return who->uid == 0 && !who->confined_root;
}

/* A capability inside a user namespace counts for nothing. */
bool process_holds(unsigned capability);
/* Whether this process is root to the gate: uid 0, with CAP_SYS_RAWIO outside any user namespace.
 */
bool process_is_root(void);
/* Whether a namespace hides from this process the ids or the control group that grants name. */
bool process_is_in_disguise(void);
/* This process's effective ids, and its control group unless a namespace hides it. */
struct identity identity_of_self(void);
/* The ids that a new login would have. A number that names no account has no groups. */
struct identity identity_of_user(uint32_t uid);
void identity_free(struct identity *who);
