/* Reads everything that compiling needs from the hardware, before compiling starts. */
#include "cpu/probe/probe.h"

#include "util/memory.h"

#include <sys/param.h>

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

struct box_survey {
    const struct hardware *hardware;
    const struct box_count *source;
    int most;
};

static void note_boxes(struct box_survey *survey, uint64_t word)
{
    survey->most = MAX(survey->most, (int)MIN(field_value(word, survey->source->mask), MAX_BOXES));
}

static void ask_cpuid_for_boxes(unsigned cpu, void *context)
{
    struct box_survey *survey = context;
    uint32_t words[4];

    (void)cpu;
    survey->hardware->cpuid(survey->source->leaf, 0, words);
    note_boxes(survey, words[EBX]);
}

/* Packages may differ, and then the largest counts: a box that another lacks only faults there. */
static int survey_boxes(const struct machine *machine, const struct box_count *source)
{
    struct box_survey survey = {machine->hardware, source, -1};
    const struct cpu_groups *packages = &machine->topology[SHARED_BY_PACKAGE];
    struct cpuset one_of_each = {0};

    for (size_t i = 0; i < packages->count; i++)
        cpuset_add(&one_of_each, cpuset_next(&packages->groups[i], 0));
    /* A cpuset may keep us off the first CPU of each package. */
    if (source->leaf)
        machine->hardware->on_each_cpu(&machine->online, ask_cpuid_for_boxes, &survey);
    FOR_EACH_CPU (cpu, &one_of_each) {
        uint64_t value = 0;

        if (source->msr && machine->hardware->read_msr(cpu, source->msr, &value) == 0)
            note_boxes(&survey, value);
    }
    return survey.most;
}

void machine_survey(struct machine *machine)
{
    const struct catalog *catalog = catalog_get();

    for (enum sharing sharing = SHARED_BY_NONE + 1; sharing < SHARINGS; sharing++)
        survey_groups(machine, sharing);
    machine->boxes = xcalloc(catalog->box_count_count, sizeof(*machine->boxes));
    for (size_t i = 0; i < catalog->box_count_count; i++) {
        if (machine_meets(machine, &catalog->box_counts[i].when))
            machine->boxes[i] = survey_boxes(machine, &catalog->box_counts[i]);
    }
    machine_place_boxes(machine);
    survey_register(machine, register_named("MSR_RAPL_POWER_UNIT")->msr);
    for (size_t i = 0; i < catalog->profile_count; i++)
        survey_profile(machine, &catalog->profiles[i]);
}
