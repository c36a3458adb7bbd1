/* `apply`: finds what a freshly compiled policy would change, and then changes only that. Both
 * steps need the gate's lock. */
#pragma once

#include "compile/comparison.h"
#include "gate/gate.h"

/* Something to put right although the policy may be the same. */
struct repair {
    const char *what; /* a fixed word, promised in JSON */
    char *message;
};

struct pending {
    struct comparison comparison; /* points into gate->plan, so it lasts only until apply_pending */
    struct repair *repairs;
    size_t repair_count;
    bool needs_swap;
};

/* Changes nothing. It looks for repairs only if the policy is the same, since a new policy makes
 * them all anyway. */
struct pending apply_examine(const struct gate *gate, const struct plan *fresh,
                             const struct machine *machine);
/* For a dry run: fails as apply_pending would if the policy and the jobs exceed a limit. */
int apply_check_limits(const struct gate *gate, const struct plan *fresh);
int apply_pending(struct gate *gate, const struct plan *fresh, const struct pending *pending);
void pending_free(struct pending *pending);
