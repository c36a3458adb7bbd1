/* Reads everything that compiling needs from the hardware, before compiling starts. */
#include "cpu/probe/probe.h"

#include "util/memory.h"

static void survey_groups(struct machine *machine, enum sharing sharing)
{
    struct cpu_groups *found = &machine->topology[sharing];
    struct cpuset seen = {0};

    FOR_EACH_CPU (cpu, &machine->online) {
        struct cpuset group = {0};

        if (cpuset_has(&seen, cpu) || !machine->hardware->read_group(cpu, sharing, &group))
            continue;
        seen = cpuset_union(&seen, &group);
        *APPEND(found->groups, found->count) = group;
    }
}

static void survey_register(struct machine *machine, uint32_t msr)
{
    for (size_t i = 0; i < machine->surveyed_count; i++) {
        if (machine->surveyed[i].msr == msr)
            return;
    }
    if (!machine_has_register(machine, machine_register(machine, msr)))
        return;
    struct register_reading *by_cpu = xcalloc(cpuset_limit(&machine->online), sizeof(*by_cpu));

    FOR_EACH_CPU (cpu, &machine->online)
        by_cpu[cpu].status = machine->hardware->read_msr(cpu, msr, &by_cpu[cpu].value);
    *APPEND(machine->surveyed, machine->surveyed_count) = (struct surveyed_register){msr, by_cpu};
}

static void survey_limit(struct machine *machine, const struct reported_limit *limit)
{
    if (limit->field.mask)
        survey_register(machine, limit->field.msr);
    for (size_t i = 0; i < MAX_FALLBACKS && limit->fallbacks[i].mask; i++)
        survey_register(machine, limit->fallbacks[i].msr);
}

static void survey_profile(struct machine *machine, const struct profile *profile)
{
    for (size_t i = 0; i < profile->entry_count; i++) {
        const struct profile_entry *entry = &profile->entries[i];

        for (size_t bound = 0; bound < entry->bound_count; bound++) {
            survey_limit(machine, &entry->bounds[bound].min);
            survey_limit(machine, &entry->bounds[bound].max);
        }
    }
}

void machine_survey(struct machine *machine)
{
    const struct catalog *catalog = catalog_get();

    survey_groups(machine, SHARED_BY_PACKAGE);
    survey_groups(machine, SHARED_BY_MODULE);
    survey_groups(machine, SHARED_BY_CORE);
    survey_register(machine, register_named("MSR_RAPL_POWER_UNIT")->msr);
    for (size_t i = 0; i < catalog->profile_count; i++)
        survey_profile(machine, &catalog->profiles[i]);
}
