/* many-jobs N: adds running jobs until there are N, in one change of plan, for tests/bench/changes.
 * Each has a user of its own, who can write one register on every CPU, and a record of it. */
#include "compile/draft.h"
#include "tools/change/change.h"
#include "tools/jobs/job.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define FIRST_UID 100000
#define SCRATCH 0x20f

static int add_job(struct plan_draft *draft, unsigned number, const struct cpuset *cpus)
{
    const struct plan_rule rule = {
        .msr = SCRATCH, .write = UINT64_MAX, .writable = true, .origin = plan_add_text(draft, "")};
    struct plan_grant grant = {.cpus = *cpus, .kind = SUBJECT_USER, .id = FIRST_UID + number};
    AUTO(job_free) struct job job = {.terms = {.cpus = *cpus, .uid = grant.id}};

    snprintf(grant.job, sizeof(grant.job), "many-%u", number);
    memcpy(job.terms.id, grant.job, sizeof(grant.job));
    FOR_EACH_CPU (cpu, cpus)
        *APPEND(job.found.registers, job.found.count) =
            (struct saved_register){.mask = UINT64_MAX, .msr = SCRATCH, .cpu = (uint16_t)cpu};
    plan_add_grant(draft, &grant, "", "");
    return plan_bind(draft, cpus, &rule, 1) ?: job_store(JOBS_DIRECTORY, &job);
}

int main(int argc, char **argv)
{
    AUTO(gate_close) struct gate gate = {0};
    struct cpuset online;
    unsigned running = 0;

    if (argc != 2 || gate_open(&gate) || cpuset_read("online", &online))
        return 1;
    AUTO(draft_free) struct plan_draft draft = draft_from(&gate.plan);

    for (size_t i = 0; i < gate.plan.grant_count; i++)
        running += is_users_job(&gate.plan.grants[i]);
    for (; running < strtoul(argv[1], NULL, 10); running++) {
        if (add_job(&draft, running, &online))
            return 1;
    }
    return change_kernel(&gate, &draft.plan) != 0;
}
