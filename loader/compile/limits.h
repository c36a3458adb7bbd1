/* Limits that depend on what the machine's registers said when it was surveyed. */
#pragma once

#include "compile/resolver.h"
#include "policy/policy.h"

/* A status for `check` and `explain` only: they could not read the value, which `load` will
 * read. */
#define KNOWN_AT_LOAD 1

/* Computes a profile's bound, with the tightest limits that these CPUs report. Returns 0,
 * KNOWN_AT_LOAD, or a negative errno if they report no range. Prints nothing. */
int reported_bound(const struct resolver *resolver, const struct cpuset *cpus,
                   const struct profile_bound *wanted, struct bound *bound);

/* Where a rule's faults are reported, and whether as "error" or "warning". */
struct fault_place {
    const char *file;
    unsigned line;
    const char *severity;
};

#define fault_at(place, ...) \
    (report_at((place).file, (place).line, (place).severity, __VA_ARGS__), BAD_INPUT)

/* Turns a bound as written into the numbers that the field holds. A minimum is rounded up, and a
 * maximum down. */
int convert_bound(struct resolver *resolver, struct fault_place place, uint32_t msr,
                  const struct policy_bound *written, struct bound *bound);
