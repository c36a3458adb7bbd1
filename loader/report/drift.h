/* Whether the policy's files still say what is in force. */
#pragma once

#include "compile/plan.h"

enum drift_state {
    DRIFT_NONE,
    DRIFT_DIFFERENT,
    DRIFT_BROKEN,   /* the files have a fault */
    DRIFT_UNKNOWN,  /* comparing took too long, or the caller may not read the files */
    DRIFT_NO_FILES, /* as after `load --group` */
};

struct drift {
    enum drift_state state;
    char *message;   /* printable */
    const char *fix; /* NULL if there is nothing to warn of */
};

/* Prints nothing, needs no privilege, and takes a few seconds at most. */
struct drift drift_find(const struct plan *in_force);
void drift_free(struct drift *drift);
/* The state's fixed word in JSON. */
const char *drift_word(enum drift_state state);
