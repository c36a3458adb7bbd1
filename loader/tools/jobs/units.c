#include "tools/jobs/units.h"

#include "bpf/uncore_claims.h"
#include "cpu/probe/probe.h"
#include "util/cleanup.h"
#include "util/report.h"

static unsigned first_sharer(const struct unit_standing *of_cpu, unsigned cpu, unsigned unit,
                             const struct cpuset *among)
{
    FOR_EACH_CPU (other, among) {
        if (other >= cpu ||
            (of_cpu[cpu].domain[unit] && of_cpu[other].domain[unit] == of_cpu[cpu].domain[unit]))
            return other;
    }
    return cpu;
}

void snapshot_drop_copies(struct snapshot *snapshot, const struct unit_standing *of_cpu,
                          unsigned cpu_count)
{
    struct cpuset with_units = {0};

    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        const struct snapshot part = snapshot_of_cpu(snapshot, cpu);
        unsigned first[UNITS];

        for (unsigned unit = 0; unit < UNITS; unit++)
            first[unit] = first_sharer(of_cpu, cpu, unit, &with_units);
        for (struct saved_register *saved = part.registers; saved < part.registers + part.count;
             saved++) {
            if (!role_is_of_box(saved->role))
                continue;

            const unsigned sharer = first[saved->counter % UNITS];
            struct saved_register *kept =
                sharer == cpu ? NULL : snapshot_find(snapshot, sharer, saved->msr);

            cpuset_add(&with_units, cpu);
            if (kept) {
                kept->mask |= saved->mask;
                saved->mask = 0;
            }
        }
    }
    snapshot_prune(snapshot);
}

/* What to write to the register so that its box is idle and not frozen. False if nothing. */
static bool resting_value(const struct known_register *reg, const struct unit_claim *claim,
                          uint64_t *value)
{
    const enum role role = reg->type->role;
    const unsigned box = reg->type->counter + reg->index;
    const uint64_t running =
        claim->running[box / BOXES_PER_WORD] >> box % BOXES_PER_WORD * COUNTERS_PER_BOX & WHOLE_BOX;

    *value = role_is_freeze(role) ? thawing_value(role) : 0;
    if (role_is_select(role))
        return running >> reg->type->index_in_box & 1;
    return role_is_freeze(role) || (running && role_is_box_control(role));
}

static int write_resting_values(const struct machine *machine, unsigned cpu,
                                const struct unit_standing *standing, uint64_t units,
                                struct registers *registers)
{
    const struct catalog *catalog = catalog_get();
    int error = 0;

    for (size_t i = 0; i < machine->placed_count + catalog->register_count; i++) {
        const struct known_register *reg = i < machine->placed_count
                                               ? &machine->placed[i]
                                               : &catalog->registers[i - machine->placed_count];
        uint64_t value;

        if (!role_is_of_box(reg->type->role) || !(units & UNIT_BIT(reg->type->unit)) ||
            !machine_has_register(machine, reg) ||
            !resting_value(reg, &standing->claims[reg->type->unit], &value))
            continue;

        int failed = registers->write(registers, cpu, reg->msr, value);

        /* Under lockdown or on a box that is absent, the owner's write did not land either. */
        if (failed && failed != -EPERM && failed != -EIO) {
            report_errno(failed, "cannot stop %s on CPU %u", reg->name, cpu);
            error = failed;
        }
    }
    return error;
}

int units_stop(const struct gate *gate, unsigned cpu, const struct unit_standing *standing,
               uint64_t units, struct registers *registers)
{
    AUTO(machine_close) struct machine *machine = NULL;
    const uint64_t perfs = units_of_perf(standing) & ~UNIT_BIT(UNIT_FREEZE);

    if (!units)
        return 0;

    int error = machine_open(gate->plan.cpu_id, &machine);

    if (!error) {
        machine_place_boxes(machine);
        error = write_resting_values(machine, cpu, standing, units & ~perfs, registers);
    }
    for (unsigned unit = 0; unit < UNITS; unit++) {
        if (units & UNIT_BIT(unit))
            error = first_error(
                error, gate_release(gate, cpu, UNIT_BIT(unit), standing->claims[unit].owner - 1));
    }
    return error;
}

static bool holds_domain(const struct job *job, const struct unit_standing *of_cpu,
                         const struct cpuset *online, unsigned cpu, unsigned unit)
{
    FOR_EACH_CPU (other, online) {
        if (of_cpu[other].domain[unit] == of_cpu[cpu].domain[unit] &&
            !cpuset_has(&job->terms.cpus, other))
            return false;
    }
    return true;
}

/* A job with a control group owns whatever its processes start. Any other shares its user's claims,
 * so only a unit that lies wholly within it can be taken for its own. */
static bool ends_with_job(const struct job *job, const struct job_list *others,
                          const struct unit_standing *of_cpu, const struct cpuset *online,
                          unsigned cpu, unsigned unit)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct job *other = &others->jobs[i];

        if (job_owner(other) == job_owner(job) &&
            (job->number || holds_domain(other, of_cpu, online, cpu, unit)))
            return false;
    }
    return job->number || holds_domain(job, of_cpu, online, cpu, unit);
}

int job_stop_units(const struct gate *gate, const struct job *job, const struct job_list *others,
                   struct unit_standing *of_cpu, struct registers *registers)
{
    struct cpuset online = {0};
    int error = cpuset_read("online", &online);

    FOR_EACH_CPU (cpu, &online) {
        const uint64_t owned = units_owned(&of_cpu[cpu], job_owner(job));
        uint64_t ending = 0;

        for (unsigned unit = 0; unit < UNITS; unit++) {
            if (owned & UNIT_BIT(unit) && ends_with_job(job, others, of_cpu, &online, cpu, unit))
                ending |= UNIT_BIT(unit);
        }
        error = first_error(error, units_stop(gate, cpu, &of_cpu[cpu], ending, registers));
        for (unsigned other = 0; ending && other < gate->cpu_count; other++) {
            for (unsigned unit = 0; unit < UNITS; unit++) {
                if (ending & UNIT_BIT(unit) &&
                    of_cpu[other].domain[unit] == of_cpu[cpu].domain[unit])
                    of_cpu[other].claims[unit].owner = 0;
            }
        }
    }
    return error;
}
