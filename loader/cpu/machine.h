/* The description of one machine: its kinds of CPU, which CPUs share registers, and the units and
 * ranges that it reported. cpu/probe fills it in; nothing here touches the hardware. */
#pragma once

#include "cpu/catalog/catalog.h"
#include "util/cpuset.h"

/* A kind of CPU: CPUs that get the same rules, namely those that are valid on all of `cores`. */
struct cpu_kind {
    struct cpuset cpus;
    const struct core *cores;
    size_t core_count;
};

/* For example all packages, each as the set of its CPUs. */
struct cpu_groups {
    struct cpuset *groups;
    size_t count;
};

struct register_reading {
    uint64_t value;
    int status; /* 0, or the negative errno with which reading failed */
};

struct surveyed_register {
    uint32_t msr;
    struct register_reading *by_cpu; /* valid for the online CPUs */
};

#define CPU_ID_SIZE 64
#define MAX_HOST_NAME 255

struct machine {
    const struct hardware *hardware; /* for cpu/probe only */
    char id[CPU_ID_SIZE];
    char host[MAX_HOST_NAME + 1]; /* the name that `when` matches */
    bool host_given;              /* --host took the place of this machine's name */
    bool stand_in;                /* --cpu took the place of CPUID */
    bool one_core_type;           /* --cpu named one half of a hybrid model */
    const struct model *model;    /* NULL if unknown */
    struct cpuset online, possible;
    struct core *cores;
    struct cpu_kind *kinds; /* each CPU number is in exactly one */
    size_t core_count, kind_count;
    /* These stay empty until machine_survey has run. */
    struct cpu_groups topology[SHARINGS];
    struct surveyed_register *surveyed;
    size_t surveyed_count;
    int *boxes; /* for each of catalog.box_counts; negative if it could not be read */
    /* The registers of the boxes that a discovery table has located. The catalog lists none. */
    struct known_register *placed;
    size_t placed_count;
    bool tables_read;
};

void machine_close(struct machine **machine);
/* "GenuineIntel-6-55" */
const char *machine_id(const struct machine *machine);
void format_cpu_id(char id[CPU_ID_SIZE], const char *vendor, unsigned family, unsigned number);

/* Whether every core has the feature. */
bool machine_has(const struct machine *machine, const char *feature);
/* Whether some core meets the condition. */
bool machine_meets(const struct machine *machine, const struct condition *condition);
/* Whether some core has the register. */
bool machine_has_register(const struct machine *machine, const struct known_register *reg);
/* The register at an address: this machine's, or else another model's, or else NULL. */
const struct known_register *machine_register(const struct machine *machine, uint32_t msr);
/* How many members of a series the machine has at most, counting from 0. Negative if only the
 * machine could say, and has not. */
int machine_members(const struct machine *machine, const struct register_type *type);
/* The address of a series' member. 0 if a discovery table would tell it, and has not. */
uint32_t machine_member_address(const struct machine *machine, const struct register_type *type,
                                unsigned index);
/* The widest sharing that the register has on any core. */
enum sharing machine_sharing(const struct machine *machine, const struct register_type *type);
bool machine_has_uncore_per_die(const struct machine *machine);
/* What a unit or range register held on an online CPU. The status is -ENODATA if it was not read.
 */
struct register_reading machine_reading(const struct machine *machine, unsigned cpu, uint32_t msr);

/* For each enum sharing, the CPUs on which a job shares no such register with a CPU outside the
 * job. */
struct holding {
    struct cpuset cpus[SHARINGS];
};

/* A job holds a core, module, L3 cache, die or package if all of its CPUs are among `cpus`. The
 * topology of an offline CPU is unknown, so a job holds nothing shared there. */
struct holding machine_holding(const struct machine *machine, const struct cpuset *cpus);
