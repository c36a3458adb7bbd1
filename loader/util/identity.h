/* A user and groups, as grants see them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct identity {
    uint32_t uid;     /* NO_UID when only groups are asked about */
    uint32_t *groups; /* the primary one included, in any order */
    size_t group_count;
};
#define NO_UID UINT32_MAX

/* This process's effective ids. */
struct identity identity_of_self(void);
/* The ids that a new login would have. A number that names no account has no groups. */
struct identity identity_of_user(uint32_t uid);
void identity_free(struct identity *who);
