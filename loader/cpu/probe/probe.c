/* Sorts a machine's CPUs into kinds, from CPUID or from --cpu. */
#include "cpu/probe/probe.h"

#include "cpu/probe/cpuid.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/report.h"
#include "util/suggest.h"

#include <string.h>

static const struct vendor *find_vendor(const char *name)
{
    const struct catalog *catalog = catalog_get();

    for (size_t i = 0; i < catalog->vendor_count; i++) {
        if (strcasecmp(catalog->vendors[i].name, name) == 0)
            return &catalog->vendors[i];
    }
    return NULL;
}

static void identify(struct machine *machine, const char *vendor, unsigned family, unsigned number)
{
    const struct catalog *catalog = catalog_get();

    format_cpu_id(machine->id, vendor, family, number);
    for (size_t i = 0; i < catalog->model_count; i++) {
        const struct model *model = &catalog->models[i];

        if (strcmp(model->vendor, vendor) == 0 && model->family == family && model->numbers[number])
            machine->model = model;
    }
}

static void add_usual_core(struct machine *machine, const struct vendor *vendor,
                           const struct core_design *design)
{
    struct core *core = APPEND(machine->cores, machine->core_count);

    *core = design->usual;
    core->features |= vendor->has | design->has;
    if (machine->model)
        core->features =
            (core->features | machine->model->has | machine->model->usual) & ~machine->model->lacks;
}

/* CPUs of no known kind get only the registers and bits that all cores have. */
static void add_shared_kind(struct machine *machine, const struct cpuset *known)
{
    struct cpuset all = cpuset_all();

    *APPEND(machine->kinds, machine->kind_count) =
        (struct cpu_kind){cpuset_difference(&all, known), machine->cores, machine->core_count};
}

static int bad_id(const char *cpu_id, const char *vendor)
{
    const struct catalog *catalog = catalog_get();
    struct suggestion suggestion = {.typo = vendor};

    for (size_t i = 0; i < catalog->vendor_count && !find_vendor(vendor); i++)
        suggestion_offer(&suggestion, catalog->vendors[i].name);
    AUTO_FREE char *hint = suggestion_hint(&suggestion);

    return failure(BAD_INPUT,
                   "--cpu '%.64s': expected vendor, decimal family and hex model, as in "
                   "GenuineIntel-6-55 or AuthenticAMD-25-1%s",
                   cpu_id, hint);
}

static int parse_hex(const char *digits, uint64_t *number)
{
    AUTO_FREE char *text = xasprintf("0x%s", digits);

    return parse_number(text, UINT8_MAX, number);
}

static int choose_core_type(struct machine *machine, const struct vendor *vendor, const char *type)
{
    const struct model *model = machine->model;
    bool efficiency = strcasecmp(type, "e-core") == 0;

    if (!efficiency && strcasecmp(type, "p-core") != 0)
        return failure(BAD_INPUT, "--cpu: the core type is p-core or e-core, not '%.64s'", type);
    if (!model || !model->efficiency_core)
        return failure(BAD_INPUT, "--cpu: %s has one type of core", machine->id);
    machine->one_core_type = true;
    add_usual_core(machine, vendor, efficiency ? model->efficiency_core : model->core);
    return 0;
}

/* VENDOR-FAMILY-MODEL[-STEPPING][:CORE-TYPE] */
static int open_stand_in(struct machine *machine, const char *cpu_id)
{
    AUTO_FREE char *copy = xstrdup(cpu_id);
    char *type = copy, *rest = strsep(&type, ":");
    const char *name = strsep(&rest, "-"), *family_text = strsep(&rest, "-");
    const char *number_text = strsep(&rest, "-");
    const struct vendor *vendor = find_vendor(name);
    uint64_t family = 0, number = 0, stepping = 0;

    if (!vendor || !number_text || parse_number(family_text, UINT16_MAX, &family) ||
        parse_hex(number_text, &number) || (rest && parse_hex(rest, &stepping)))
        return bad_id(cpu_id, name);
    machine->stand_in = true;
    identify(machine, vendor->name, (unsigned)family, (unsigned)number);
    if (type) {
        if (choose_core_type(machine, vendor, type))
            return BAD_INPUT;
    } else {
        add_usual_core(machine, vendor,
                       machine->model ? machine->model->core : vendor->unknown_core);
        if (machine->model && machine->model->efficiency_core)
            add_usual_core(machine, vendor, machine->model->efficiency_core);
    }
    add_shared_kind(machine, &(struct cpuset){0});
    return 0;
}

static bool same_core(const struct core *a, const struct core *b)
{
    return a->features == b->features && a->general == b->general && a->fixed == b->fixed &&
           a->general_width == b->general_width && a->fixed_width == b->fixed_width &&
           a->absent_events == b->absent_events;
}

struct tour {
    struct machine *machine;
    const struct vendor *vendor;
    struct cpuset visited;
};

static void visit_cpu(unsigned cpu, void *context)
{
    struct tour *tour = context;
    struct machine *machine = tour->machine;

    if (!machine->core_count) {
        struct cpu_model model = probe_model(machine->hardware);

        identify(machine, model.vendor, model.family, model.number);
        tour->vendor = find_vendor(model.vendor);
    }
    struct core core =
        probe_core(machine->hardware, tour->vendor ? tour->vendor->has : 0, machine->model);
    size_t i = 0;

    while (i < machine->core_count && !same_core(&machine->cores[i], &core))
        i++;
    if (i == machine->core_count) {
        *APPEND(machine->cores, machine->core_count) = core;
        APPEND(machine->kinds, machine->kind_count)->core_count = 1;
    }
    cpuset_add(&machine->kinds[i].cpus, cpu);
    cpuset_add(&tour->visited, cpu);
}

static int open_by_cpuid(struct machine *machine)
{
    struct tour tour = {.machine = machine};

    machine->hardware->on_each_cpu(&machine->online, visit_cpu, &tour);
    if (!machine->core_count)
        return failure(-EIO, "cannot run CPUID on any CPU; name the model with --cpu");
    struct cpuset unseen = cpuset_difference(&machine->possible, &tour.visited);
    const struct model *model = machine->model;

    /* On a hybrid model, a CPU that we could not run on may have a type of core that we have not
     * seen. So both types are assumed to be present. */
    if (cpuset_count(&unseen) && model && model->efficiency_core) {
        add_usual_core(machine, tour.vendor, model->core);
        add_usual_core(machine, tour.vendor, model->efficiency_core);
    }
    for (size_t i = 0; i < machine->kind_count; i++)
        machine->kinds[i].cores = &machine->cores[i];
    if (machine->core_count == 1)
        machine->kinds[0].cpus = cpuset_all();
    else
        add_shared_kind(machine, &tour.visited);
    return 0;
}

int machine_open_on(const struct hardware *hardware, const char *cpu_id, struct machine **machine)
{
    struct machine *opened = xcalloc(1, sizeof(*opened));
    int status = hardware->read_cpus("online", &opened->online);

    opened->hardware = hardware;
    gethostname(opened->host, sizeof(opened->host) - 1);
    if (!status)
        status = hardware->read_cpus("possible", &opened->possible);
    if (!status)
        status = cpu_id && *cpu_id ? open_stand_in(opened, cpu_id) : open_by_cpuid(opened);
    if (status)
        machine_close(&opened);
    else
        *machine = opened;
    return status;
}

int machine_open(const char *cpu_id, struct machine **machine)
{
    return machine_open_on(&this_computer, cpu_id, machine);
}
