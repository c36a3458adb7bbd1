/* Finds the changes of a subject that come from its gaining or losing a profile. */
#pragma once

#include "compile/difference.h"
#include "cpu/machine.h"

struct profile_change {
    const char *name;
    enum side side; /* on which the subject has the profile */
    struct cpuset cpus;
    bool whole; /* or else the subject has most of its rules on the other side too */
};

/* Sets explained[i] for each of the subject's register changes that one of the results stands for.
 * The caller frees the array. */
struct profile_change *find_profile_changes(const struct machine *machine,
                                            const struct difference *difference,
                                            const struct subject_change *subject, bool *explained,
                                            size_t *count);
