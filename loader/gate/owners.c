#include "gate/owners.h"

#include "cpu/describe.h"
#include "gate/domains.h"
#include "gate/job_names.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

char *counter_name(unsigned counter)
{
    if (counter - FIRST_UNIT_COUNTER < UNITS)
        return xstrdup(unit_name(counter - FIRST_UNIT_COUNTER));
    if (counter >= FIRST_FIXED_COUNTER)
        return xasprintf("fixed%u", counter - FIRST_FIXED_COUNTER);
    return xasprintf("general%u", counter);
}

char *owner_name(const struct ownership *ownership)
{
    char *name = account_name(SUBJECT_USER, ownership->uid);

    if (ownership->job[0])
        xappend(&name, " in job ", "%s", ownership->job);
    return name;
}

static struct ownership ownership_of(unsigned cpu, unsigned counter, uint32_t owner)
{
    const struct job_name job = job_named(JOB_OF_OWNER(owner), UINT64_MAX);
    struct ownership ownership = {cpu, counter, owner, job.id[0] ? job.uid : owner, ""};

    memcpy(ownership.job, job.id, MAX_JOB_ID);
    return ownership;
}

static int add_unit_owners(const struct gate *gate, const struct cpuset *cpus,
                           struct ownership **owners, size_t *count)
{
    AUTO_FREE struct unit_standing *of_cpu = NULL;
    AUTO_FREE uint64_t *listed = xcalloc(DOMAINS_FOR(gate->cpu_count) + 1, sizeof(*listed));
    int error = gate_read_units(gate, &of_cpu);

    for (unsigned cpu = 0; cpu < gate->cpu_count && !error; cpu++) {
        for (unsigned unit = 0; unit < UNITS && cpuset_has(cpus, cpu); unit++) {
            const uint32_t owner = of_cpu[cpu].claims[unit].owner,
                           domain = of_cpu[cpu].domain[unit];

            if (owner && !(listed[domain] & UNIT_BIT(unit)))
                *APPEND(*owners, *count) = ownership_of(cpu, FIRST_UNIT_COUNTER + unit, owner - 1);
            listed[domain] |= UNIT_BIT(unit);
        }
    }
    return error;
}

int gate_read_owners(const struct gate *gate, struct ownership **owners, size_t *count)
{
    const struct cpuset all = cpuset_all();

    return gate_read_owners_on(gate, &all, owners, count);
}

int gate_read_owners_on(const struct gate *gate, const struct cpuset *cpus,
                        struct ownership **owners, size_t *count)
{
    for (unsigned cpu = cpuset_next(cpus, 0); cpu < gate->cpu_count;
         cpu = cpuset_next(cpus, cpu + 1)) {
        struct claims claims;
        int error = gate_read_claims(gate, cpu, &claims);

        if (error)
            return error;
        for (unsigned i = 0; i < GENERAL_COUNTERS; i++) {
            if (claims.general[i])
                *APPEND(*owners, *count) = ownership_of(cpu, i, claims.general[i] - 1);
        }
        for (unsigned i = 0; i < FIXED_COUNTERS; i++) {
            if (claims.fixed[i])
                *APPEND(*owners, *count) =
                    ownership_of(cpu, FIRST_FIXED_COUNTER + i, claims.fixed[i] - 1);
        }
    }
    return add_unit_owners(gate, cpus, owners, count);
}
