/* The domains in which the uncore's units have their owners: packages or dies, and L3 caches. A
 * gate of an earlier layout has none, and then all of these find nothing. */
#pragma once

#include "gate/gate.h"

/* What the gate knows of the units that one CPU reaches. */
struct unit_standing {
    uint32_t
        domain[UNITS]; /* equal for CPUs that share the unit; 0 if the gate has not been told */
    struct unit_claim claims[UNITS];
};

/* One for each of gate->cpu_count. The caller frees the array. */
int gate_read_units(const struct gate *gate, struct unit_standing **of_cpu);
/* Sets of counters, numbered as in enum role. `owner` may be ANY_USER. */
uint64_t units_owned(const struct unit_standing *standing, uint32_t owner);
uint64_t units_of_perf(const struct unit_standing *standing);

static inline uint64_t units_in_use(const struct unit_standing *standing)
{
    return units_owned(standing, ANY_USER) | units_of_perf(standing);
}

/* The online CPUs whose domains the gate does not know yet. */
int gate_unplaced_cpus(const struct gate *gate, struct cpuset *cpus);
/* Until this is done, the gate refuses those CPUs every write to a unit. */
int gate_place_cpus(const struct gate *gate, const struct cpuset *cpus, bool by_die);
