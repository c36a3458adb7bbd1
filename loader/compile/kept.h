/* The registers whose present values a plan's `keep` rules need. */
#pragma once

#include "compile/plan.h"

struct kept_register {
    uint32_t msr;
    uint64_t never_kept;
    uint64_t protected_bits; /* those that some rule keeps */
    struct cpuset cpus;      /* where some rule keeps it */
};

/* Sorted by register. The caller frees the array. */
struct kept_register *kept_registers(const struct plan *plan, size_t *count);
/* The register's position in that array, or count. */
size_t kept_register_index(const struct kept_register *registers, size_t count, uint32_t msr);
/* Lists the kept values that the plan's rules need on these CPUs and that the plan does not hold
 * yet. Only the register and the CPU of each are filled in. The array is sorted by CPU, and the
 * caller frees it. */
struct plan_kept *kept_values_lacking(const struct plan *plan, const struct cpuset *cpus,
                                      size_t *count);
/* The registers whose protected bits are not as the plan has kept them, each with the CPUs where
 * that is so. A value that only the plan or only the readings have differs too. The caller frees
 * the array. */
struct kept_register *kept_registers_changed(const struct plan *plan,
                                             const struct plan_kept *readings, size_t reading_count,
                                             size_t *count);

static inline bool rule_keeps_bits(const struct plan_rule *rule)
{
    return rule->writable && rule->keep && rule->write != UINT64_MAX;
}
