#include "cpu/machine.h"

#include "util/memory.h"
#include "util/order.h"

#include <stdlib.h>

void machine_close(struct machine **machine)
{
    if (!*machine)
        return;
    for (size_t i = 0; i < SHARINGS; i++)
        free((*machine)->topology[i].groups);
    for (size_t i = 0; i < (*machine)->surveyed_count; i++)
        free((*machine)->surveyed[i].by_cpu);
    free((*machine)->surveyed);
    free((*machine)->boxes);
    for (size_t i = 0; i < (*machine)->placed_count; i++)
        free((*machine)->placed[i].name);
    free((*machine)->placed);
    free((*machine)->cores);
    free((*machine)->kinds);
    free(*machine);
    *machine = NULL;
}

const char *machine_id(const struct machine *machine)
{
    return machine->id;
}

void format_cpu_id(char id[CPU_ID_SIZE], const char *vendor, unsigned family, unsigned number)
{
    snprintf(id, CPU_ID_SIZE, "%s-%u-%X", vendor, family, number);
}

bool machine_has(const struct machine *machine, const char *feature)
{
    feature_set wanted = feature_named(feature), shared = wanted;

    for (size_t i = 0; i < machine->core_count; i++)
        shared &= machine->cores[i].features;
    return shared == wanted;
}

bool machine_meets(const struct machine *machine, const struct condition *condition)
{
    for (size_t i = 0; i < machine->core_count; i++) {
        if (core_meets(&machine->cores[i], condition))
            return true;
    }
    return false;
}

bool machine_has_register(const struct machine *machine, const struct known_register *reg)
{
    for (size_t i = 0; i < machine->core_count; i++) {
        if (core_has_register(&machine->cores[i], reg))
            return true;
    }
    return false;
}

const struct known_register *machine_register(const struct machine *machine, uint32_t msr)
{
    const struct catalog *catalog = catalog_get();
    const struct known_register *all = catalog->registers, *own = NULL, *foreign = NULL;
    size_t i = count_below(&msr, all, catalog->register_count, sizeof(*all), by_leading_u32);

    for (size_t at = 0; at < machine->placed_count; at++) {
        if (machine->placed[at].msr == msr)
            return &machine->placed[at];
    }
    /* The boxes' addresses mean too many things to go by another model's. */
    for (; i < catalog->register_count && all[i].msr == msr; i++) {
        const bool of_box = all[i].type->of_box;

        if (machine_has_register(machine, &all[i]))
            own = own && !of_box ? own : &all[i];
        else if (!of_box)
            foreign = foreign ?: &all[i];
    }
    return own ?: foreign;
}

int machine_members(const struct machine *machine, const struct register_type *type)
{
    if (type->in_table && !machine->tables_read)
        return -1;
    if (!type->counted)
        return (int)(type->first_index + type->count);
    return machine->boxes ? machine->boxes[type->counted - 1] : -1;
}

uint32_t machine_member_address(const struct machine *machine, const struct register_type *type,
                                unsigned index)
{
    if (!type->in_table)
        return type->msr + (index - type->first_index) * type->step;
    for (size_t i = 0; i < machine->placed_count; i++) {
        if (machine->placed[i].type == type && machine->placed[i].index == index)
            return machine->placed[i].msr;
    }
    return 0;
}

enum sharing machine_sharing(const struct machine *machine, const struct register_type *type)
{
    /* A register is shared by the die only on models whose packages have one for each. */
    static const enum sharing by_precedence[] = {SHARED_BY_DIE, SHARED_BY_PACKAGE, SHARED_BY_L3,
                                                 SHARED_BY_MODULE, SHARED_BY_CORE};

    for (size_t i = 0; i < COUNT_OF(by_precedence); i++) {
        enum sharing sharing = by_precedence[i];
        const struct condition when = {.needs = type->sharing_needs[sharing]};

        if ((type->sharings >> sharing & 1) && machine_meets(machine, &when))
            return sharing;
    }
    return SHARED_BY_NONE;
}

bool machine_has_uncore_per_die(const struct machine *machine)
{
    const struct catalog *catalog = catalog_get();

    for (size_t i = 0; i < catalog->type_count; i++) {
        const struct register_type *type = &catalog->types[i];

        if (machine_meets(machine, &type->when) && machine_sharing(machine, type) == SHARED_BY_DIE)
            return true;
    }
    return false;
}

struct register_reading machine_reading(const struct machine *machine, unsigned cpu, uint32_t msr)
{
    for (size_t i = 0; i < machine->surveyed_count; i++) {
        if (machine->surveyed[i].msr == msr && cpuset_has(&machine->online, cpu))
            return machine->surveyed[i].by_cpu[cpu];
    }
    return (struct register_reading){.status = -ENODATA};
}

static struct cpuset whole_groups(const struct cpu_groups *all, const struct cpuset *cpus)
{
    struct cpuset held = {0};

    for (size_t i = 0; i < all->count; i++) {
        struct cpuset foreign = cpuset_difference(&all->groups[i], cpus);

        if (!cpuset_count(&foreign))
            held = cpuset_union(&held, &all->groups[i]);
    }
    return held;
}

struct holding machine_holding(const struct machine *machine, const struct cpuset *cpus)
{
    static const enum sharing narrowest_first[] = {SHARED_BY_CORE, SHARED_BY_MODULE, SHARED_BY_L3,
                                                   SHARED_BY_DIE};
    const struct cpuset packages = whole_groups(&machine->topology[SHARED_BY_PACKAGE], cpus);
    struct holding holding = {{[SHARED_BY_NONE] = *cpus, [SHARED_BY_PACKAGE] = packages}};
    struct cpuset held = *cpus;

    /* A group is held only where the narrower ones are too. Under a hypervisor, the CPUs that share
     * a cache need not be whole cores, and there may be no description of the caches at all. */
    for (size_t i = 0; i < COUNT_OF(narrowest_first); i++) {
        const struct cpuset whole = whole_groups(&machine->topology[narrowest_first[i]], cpus);

        held = cpuset_intersection(&held, &whole);
        holding.cpus[narrowest_first[i]] = cpuset_union(&held, &packages);
    }
    return holding;
}
