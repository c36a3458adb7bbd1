/* The inside of struct machine, for this folder. */
#pragma once

#include "cpu/catalog.h"
#include "cpu/hardware.h"

/* CPUs that get the same rules: those that hold on every one of `cores`. */
struct cpu_kind {
    struct cpuset cpus;
    const struct core *cores;
    size_t core_count;
};

struct machine {
    const struct hardware *hardware;
    char id[64];
    bool stand_in;             /* --cpu took the place of CPUID */
    bool one_core_type;        /* --cpu named one half of a hybrid model */
    const struct model *model; /* NULL if unknown */
    struct cpuset online, possible;
    struct core *cores;
    struct cpu_kind *kinds; /* each CPU number is in exactly one */
    size_t core_count, kind_count;
};

struct cpu_model {
    char vendor[16];
    unsigned family, number;
};

/* These ask CPUID on the CPU being visited. `features` is what the vendor alone implies. */
struct cpu_model probe_model(const struct hardware *hardware);
struct core probe_core(const struct hardware *hardware, feature_set features,
                       const struct model *model);

/* Whether every core has the feature. */
bool machine_has(const struct machine *machine, const char *feature);
/* Whether some core has the register. */
bool machine_has_register(const struct machine *machine, const struct known_register *reg);
/* The register at an address: this machine's, or else another model's, or else NULL. */
const struct known_register *machine_register(const struct machine *machine, uint32_t msr);
/* Sets the role, counter and scope that go with the rule's address. */
void machine_classify(const struct machine *machine, struct plan_rule *rule);
