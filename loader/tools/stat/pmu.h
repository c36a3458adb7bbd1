/* The machine as `stat` sees it: its registers, what it may do to them, and a few facts. */
#pragma once

#include "compile/image.h"
#include "compile/resolve.h"
#include "tools/stat/events.h"
#include "util/registers.h"

struct pmu {
    struct registers *registers;
    struct machine *machine;
    /* The policy in force. We consult it before each access, because a refusal by the gate would be
     * logged and might set off a monitor. */
    struct plan plan;
    struct image image;
    struct identity who;
    bool amd;
    bool no_counters; /* according to CPUID */
    unsigned general_width, fixed_width;
    uint32_t missing_events; /* CPUID.0xA:EBX */
    int (*siblings)(unsigned cpu, enum event_scope scope, struct cpuset *cpus);
    unsigned (*package_of)(unsigned cpu);
};

/* For this process on these CPUs. Leaves `registers` to the caller. */
int pmu_open(struct pmu *pmu, const struct cpuset *cpus);
/* The part of pmu_open that fills in the facts, for the model that plan.cpu_id names. */
int pmu_learn_machine(struct pmu *pmu, const struct cpuset *cpus);
void pmu_close(struct pmu *pmu);

bool pmu_may_read(const struct pmu *pmu, unsigned cpu, uint32_t msr);
bool pmu_may_write(const struct pmu *pmu, unsigned cpu, uint32_t msr, uint64_t value);
/* The granted register with this role, or NULL. Of several aliases, the one of full width. */
const struct plan_rule *pmu_find(const struct pmu *pmu, unsigned cpu, enum role role,
                                 unsigned counter);
/* Those of `cpus` on which anything is granted. */
struct cpuset pmu_granted_cpus(const struct pmu *pmu, const struct cpuset *cpus);
/* The joules in one count of an energy register. */
int pmu_energy_step(const struct pmu *pmu, unsigned cpu, uint32_t msr, double *joules);
