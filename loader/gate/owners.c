#include "gate/owners.h"

#include "gate/job_names.h"
#include "util/account.h"
#include "util/memory.h"

#include <string.h>

char *counter_name(unsigned counter)
{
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

int gate_read_owners(const struct gate *gate, struct ownership **owners, size_t *count)
{
    for (unsigned cpu = 0; cpu < gate->cpu_count; cpu++) {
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
    return 0;
}
