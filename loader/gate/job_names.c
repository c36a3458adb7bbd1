#include "gate/job_names.h"

#include "gate/on_demand.h"
#include "util/cleanup.h"
#include "util/report.h"
#include "util/timestamp.h"

#include <bpf/bpf.h>
#include <string.h>

static int store_name(const struct plan_grant *grant)
{
    AUTO_CLOSE int map = on_demand_open(JOB_NAMES);
    const uint32_t number = grant->job_number;
    struct job_name name = {.uid = grant->id};
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    name.since_ns = (uint64_t)(now.tv_sec * NS_PER_SECOND + now.tv_nsec);
    memcpy(name.id, grant->job, MAX_JOB_ID);
    if (map < 0 || bpf_map_update_elem(map, &number, &name, BPF_ANY))
        return system_failure("cannot tell the gate of job %s", grant->job);
    return 0;
}

int gate_number_job(const struct gate *gate, struct plan_grant *grant)
{
    bool taken[MAX_JOB_NUMBER + 1] = {0};

    grant->since = gate->generation + 1;
    for (size_t i = 0; i < gate->plan.grant_count; i++) {
        const struct plan_grant *other = &gate->plan.grants[i];

        if (other->job_number && other->kind == grant->kind && other->id == grant->id &&
            strcmp(other->cgroup, grant->cgroup) == 0) {
            grant->job_number = other->job_number;
            return 0;
        }
        taken[other->job_number] = true;
    }
    /* Starting from the generation, a number rests for thousands of changes before it is used
     * again.
     */
    for (uint32_t tries = 0; tries < MAX_JOB_NUMBER; tries++) {
        grant->job_number = (uint16_t)(1 + (gate->generation + tries) % MAX_JOB_NUMBER);
        if (!taken[grant->job_number])
            return on_demand_provide(gate, JOB_NAMES) ?: store_name(grant);
    }
    return failure(-ENOSPC, "too many jobs: the limit is %d", MAX_JOB_NUMBER);
}

struct job_name job_named(uint32_t number, uint64_t when_ns)
{
    AUTO_CLOSE int map = number ? on_demand_open(JOB_NAMES) : -1;
    struct job_name name = {0};

    if (map < 0 || bpf_map_lookup_elem(map, &number, &name) || name.since_ns > when_ns)
        return (struct job_name){0};
    return name;
}
