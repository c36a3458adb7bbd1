#include "tools/jobs/stopping.h"

#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "tools/snapshot/counters.h"
#include "util/cleanup.h"
#include "util/report.h"

static bool shares_owner(const struct job *job, const struct job_list *others)
{
    for (size_t i = 0; i < others->count; i++) {
        if (others->jobs[i].number == job->number)
            return true;
    }
    return false;
}

/* The profile only says which registers there are. */
static int list_counters(const struct gate *gate, struct plan *plan)
{
    const struct plan_grant everywhere = {.cpus = cpuset_all()};
    AUTO(machine_close) struct machine *machine = NULL;
    int error = machine_open(gate->plan.cpu_id, &machine);

    return error
               ?: resolve_profiles(&(struct plan){0}, &everywhere, "monitor-kernel", machine, plan);
}

static int stop_on_cpu(const struct plan *all, unsigned cpu, uint64_t counters,
                       struct registers *registers)
{
    struct cpuset cpus = {0};
    size_t written = 0;

    cpuset_add(&cpus, cpu);
    AUTO(snapshot_free) struct snapshot stopped = snapshot_cover(all, &cpus, NULL);

    for (size_t i = 0; i < stopped.count; i++)
        stopped.registers[i].mask = enable_bits(&stopped.registers[i]);
    snapshot_prune(&stopped);
    int error = snapshot_restore_cpu(&stopped, registers, ~counters, &written);

    /* EPERM means that the kernel is locked down. Then the job could not write either. */
    return error == -EPERM ? 0 : error;
}

int job_stop_counters(const struct gate *gate, const struct job *job, const struct job_list *others,
                      struct registers *registers)
{
    AUTO(plan_free) struct plan all = {0};
    const bool goes_on = shares_owner(job, others);
    int error = 0;

    for (unsigned cpu = 0; cpu < gate->cpu_count; cpu++) {
        const bool is_own = cpuset_has(&job->terms.cpus, cpu);
        struct claims claims = {0};

        if (is_own || !goes_on)
            error = first_error(error, gate_read_claims(gate, cpu, &claims));
        const uint64_t counters = job_counters(job, others, cpu, &claims);

        if (!counters)
            continue;
        error = first_error(error, (all.grant_count ? 0 : list_counters(gate, &all))
                                       ?: stop_on_cpu(&all, cpu, counters, registers));
        if (!is_own)
            error = first_error(error, gate_release(gate, cpu, counters, job_owner(job)));
    }
    return error;
}
