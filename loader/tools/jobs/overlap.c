/* Handles jobs that share a CPU. The job that ends last restores the values from before the first
 * job began. */
#include "tools/jobs/job.h"

#include "tools/snapshot/counters.h"
#include "util/cleanup.h"
#include "util/memory.h"

int job_capture_cpu(struct job *job, const struct job_list *others, unsigned cpu,
                    const struct claims *claims, uint64_t busy_units, struct registers *registers)
{
    struct snapshot part = snapshot_of_cpu(&job->found, cpu);
    int error = snapshot_read_cpu(&part, registers, counters_owned(claims, ANY_USER) | busy_units);

    for (size_t other = 0; other < others->count; other++) {
        const struct snapshot shared = snapshot_of_cpu(&others->jobs[other].found, cpu);

        for (size_t i = 0; i < shared.count; i++) {
            const struct saved_register *theirs = &shared.registers[i];
            struct saved_register *mine = snapshot_find(&part, cpu, theirs->msr);

            if (mine)
                mine->value = (mine->value & ~theirs->mask) | (theirs->value & theirs->mask);
        }
    }
    return error;
}

static bool can_start_counters(const struct job *job, unsigned cpu)
{
    struct snapshot part = snapshot_of_cpu(&job->found, cpu);

    for (size_t i = 0; i < part.count; i++) {
        if (enable_bits(&part.registers[i]))
            return true;
    }
    return false;
}

uint64_t job_counters(const struct job *job, const struct job_list *others, unsigned cpu,
                      const struct claims *claims)
{
    /* A user's jobs without a control group have one owner, as do those with the same group. If
     * another of them can count on this CPU, the counters may be that job's, so they stay. */
    for (size_t i = 0; i < others->count; i++) {
        if (job_owner(&others->jobs[i]) == job_owner(job) &&
            can_start_counters(&others->jobs[i], cpu))
            return 0;
    }
    return counters_owned(claims, job_owner(job));
}

/* For each register of one CPU's part, the bits that the other jobs cover. */
static uint64_t *bits_held(const struct job_list *others, const struct snapshot *part, unsigned cpu)
{
    uint64_t *bits = xcalloc(part->count, sizeof(*bits));

    for (size_t other = 0; other < others->count; other++) {
        const struct snapshot shared = snapshot_of_cpu(&others->jobs[other].found, cpu);

        for (size_t i = 0; i < shared.count; i++) {
            const struct saved_register *mine = snapshot_find(part, cpu, shared.registers[i].msr);

            if (mine)
                bits[mine - part->registers] |= shared.registers[i].mask;
        }
    }
    return bits;
}

int job_restore_cpu(const struct job *job, const struct job_list *others, unsigned cpu,
                    const struct claims *claims, uint64_t busy_units, struct registers *registers)
{
    struct snapshot found = snapshot_of_cpu(&job->found, cpu);
    AUTO(snapshot_free) struct snapshot due = {0};
    AUTO_FREE uint64_t *held = bits_held(others, &found, cpu);
    uint64_t own = job_counters(job, others, cpu, claims);
    size_t written = 0;

    for (size_t i = 0; i < found.count; i++) {
        struct saved_register saved = found.registers[i];
        /* The job's own counters are restored even where another job covers them too. Left
         * running without an owner, they would look busy to that job. */
        uint64_t own_bits = saved.role == ROLE_FILTER ? 0 : bits_of_counters(&saved, own);

        saved.mask &= own_bits | ~held[i];
        *APPEND(due.registers, due.count) = saved;
    }
    return snapshot_restore_cpu(&due, registers,
                                (counters_owned(claims, ANY_USER) & ~own) | busy_units, &written);
}
