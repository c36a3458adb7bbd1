/* Counters by name, and who owns them. */
#pragma once

#include "gate/gate.h"

struct ownership {
    unsigned cpu;
    unsigned counter; /* numbered as in enum role */
    uint32_t owner;   /* a uid, or a JOB_OWNER */
    uint32_t uid;
    char job[MAX_JOB_ID + 1]; /* "" unless a job owns it */
};

/* "general0", "fixed2", "cache-boxes" */
char *counter_name(unsigned counter);
/* "alice", or "alice in job 17". The caller frees it. */
char *owner_name(const struct ownership *ownership);
/* A unit is listed once, on the first CPU that shares it. The caller frees the array. */
int gate_read_owners(const struct gate *gate, struct ownership **owners, size_t *count);
int gate_read_owners_on(const struct gate *gate, const struct cpuset *cpus,
                        struct ownership **owners, size_t *count);
