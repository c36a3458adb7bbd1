/* The machines that a policy can be compiled for, and whether its conditions name any. */
#pragma once

#include "policy/when.h"
#include "util/words.h"

struct targets {
    struct target *items; /* a NULL cpu or host stands for this machine's */
    size_t count;
};

/* Whether the word is `all`, which --cpu takes for every known model. */
bool means_all_cpus(const char *word);
/* Each CPU with each host. `all` gives one id for each entry of the catalog, and a further one
 * wherever a `when` of these policies tells that entry's ids apart. The caller frees `items`. */
struct targets targets_expand(struct words cpus, struct words hosts,
                              const struct policy *const *policies, size_t policy_count);

/* Warns of each `cpu` that matches no known model, and of each `host` that would match if this host
 * name had its domain. */
void warn_of_idle_patterns(const struct policy *policy, const char *host);
