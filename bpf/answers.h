/* The kernel's side of ask.h. */
#pragma once

#include "bpf/ask.h"
#include "bpf/decide.h"

INLINE bool is_question(__u32 command)
{
    return command == ASK_COUNTER_STATE || command == ASK_TAKEOVERS || command == ASK_IN_GROUP ||
           command == ASK_CGROUP || command == ASK_TRIAL;
}

/* Returns a negative errno. `asker` has the descriptor's CPU and its opener's uid. */
SUBROUTINE int answer(__u64 file, const struct access *asker, __u32 command, __u64 argument);
