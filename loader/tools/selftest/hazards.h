/* Keeps the self-test from setting off a monitor that would lock the user out or signal them.
 *
 * A user can read the monitors' definitions, but not their counts or whether root has switched
 * them on. So every monitor is taken to be enabled, armed, and one match short of firing. */
#pragma once

#include "tools/stat/pmu.h"

struct planned_access {
    enum operation operation;
    unsigned cpu;
    uint32_t msr; /* 0 if the gate cannot tell the register */
    bool refused;
    uint64_t value;
    uint64_t unknown_bits; /* the bits of `value` that could be 0 or 1 */
};

/* The name of a monitor that could match the access, and that locks out or signals, or arms one
 * that does. NULL if there is none. */
const char *hazard_of(const struct pmu *pmu, const struct planned_access *access);
/* The counters of a CPU for which borrowing or giving back could be such an access. If there are
 * any, *monitor is set to one of the names. */
uint64_t hazardous_counters(const struct pmu *pmu, unsigned cpu, const char **monitor);

/* Passes on the accesses that the policy allows, except for hazardous ones, which get -ECANCELED.
 */
struct careful_registers {
    struct registers registers;
    struct registers *inner;
    const struct pmu *pmu;
    const char *monitor; /* the reason for the latest -ECANCELED */
};

struct careful_registers careful_registers(const struct pmu *pmu, struct registers *inner);
