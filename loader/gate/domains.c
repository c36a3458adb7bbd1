#include "gate/domains.h"

#include "gate/internal.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>

#define DOMAINS_PATH PINS_IN_FORCE "/" DOMAINS_PIN
#define PLACES_PATH PINS_IN_FORCE "/" CPU_DOMAINS_PIN

/* Copies of the two maps. */
struct topology {
    struct cpu_domains *places;
    struct domain *domains;
    uint32_t domain_count;
};

static void topology_free(struct topology *topology)
{
    free(topology->places);
    free(topology->domains);
}

static int read_array(const char *path, void *values, uint32_t count, uint64_t flags)
{
    LIBBPF_OPTS(bpf_map_batch_opts, options, .elem_flags = flags);
    AUTO_CLOSE int map = bpf_obj_get(path);
    AUTO_FREE uint32_t *indexes = xcalloc(count, sizeof(*indexes));
    uint32_t last = 0;

    /* ENOENT says that the batch reached the end of the map. */
    if (map < 0 || (bpf_map_lookup_batch(map, NULL, &last, indexes, values, &count, &options) &&
                    errno != ENOENT))
        return system_failure("cannot read %s", path);
    return 0;
}

static int topology_read(const struct gate *gate, struct topology *topology)
{
    topology->domain_count = DOMAINS_FOR(gate->cpu_count);
    topology->places = xcalloc(gate->cpu_count, sizeof(*topology->places));
    topology->domains = xcalloc(topology->domain_count, sizeof(*topology->domains));
    if (gate->state->layout < FIRST_UNCORE_LAYOUT)
        return 0;
    return read_array(PLACES_PATH, topology->places, gate->cpu_count, 0)
               ?: read_array(DOMAINS_PATH, topology->domains, topology->domain_count, BPF_F_LOCK);
}

int gate_read_units(const struct gate *gate, struct unit_standing **of_cpu)
{
    AUTO(topology_free) struct topology topology = {0};
    int error = topology_read(gate, &topology);

    *of_cpu = xcalloc(gate->cpu_count, sizeof(**of_cpu));
    for (unsigned cpu = 0; cpu < gate->cpu_count && !error; cpu++) {
        for (unsigned unit = 0; unit < UNITS; unit++) {
            const uint32_t domain =
                unit >= UNIT_L3 ? topology.places[cpu].l3 : topology.places[cpu].package;

            (*of_cpu)[cpu].domain[unit] = domain;
            if (domain)
                (*of_cpu)[cpu].claims[unit] = topology.domains[domain - 1].units[unit];
        }
    }
    return error;
}

uint64_t units_owned(const struct unit_standing *standing, uint32_t owner)
{
    uint64_t units = 0;

    for (unsigned unit = 0; unit < UNITS; unit++) {
        const uint32_t its = standing->claims[unit].owner;

        if (its && (owner == ANY_USER || its == owner + 1))
            units |= UNIT_BIT(unit);
    }
    return units;
}

uint64_t units_of_perf(const struct unit_standing *standing)
{
    uint64_t units = 0;

    for (unsigned unit = 0; unit < UNITS; unit++) {
        if (standing->claims[unit].perf_events)
            units |= UNIT_BIT(unit);
    }
    return units;
}

int gate_unplaced_cpus(const struct gate *gate, struct cpuset *cpus)
{
    AUTO(topology_free) struct topology topology = {0};
    int error = topology_read(gate, &topology) ?: cpuset_read("online", cpus);

    for (unsigned cpu = 0; cpu < gate->cpu_count && !error; cpu++) {
        if (topology.places[cpu].package || gate->state->layout < FIRST_UNCORE_LAYOUT)
            cpuset_remove(cpus, cpu);
    }
    return error;
}

/* The kernel derives these ids from the hardware's, so they stay as CPUs come and go. One more than
 * the id; 0 if there is none, as when the CPU has just gone offline. */
static uint64_t read_id(unsigned cpu, const char *name)
{
    AUTO_FREE char *path = xasprintf("/sys/devices/system/cpu/cpu%u/%s", cpu, name);
    AUTO_FREE char *line = file_first_line(path);

    return line ? (uint16_t)strtoul(line, NULL, 10) + 1ULL : 0;
}

/* The domain's index plus one; 0 if there is no room. A domain is never freed, so an unused one can
 * be written without its lock. */
static uint32_t find_or_add(struct topology *topology, uint64_t key)
{
    uint32_t index = 0;

    while (index < topology->domain_count && topology->domains[index].key &&
           topology->domains[index].key != key)
        index++;
    if (index == topology->domain_count)
        return 0;
    if (topology->domains[index].key)
        return index + 1;

    AUTO_CLOSE int map = bpf_obj_get(DOMAINS_PATH);

    topology->domains[index].key = key;
    return bpf_map_update_elem(map, &index, &topology->domains[index], BPF_EXIST) ? 0 : index + 1;
}

int gate_place_cpus(const struct gate *gate, const struct cpuset *cpus, bool by_die)
{
    AUTO(topology_free) struct topology topology = {0};
    AUTO_CLOSE int map = bpf_obj_get(PLACES_PATH);
    int error = topology_read(gate, &topology);

    if (error)
        return error;
    FOR_EACH_CPU (cpu, cpus) {
        const uint64_t die = by_die ? read_id(cpu, "topology/die_id") : 0;
        const uint64_t l3 = read_id(cpu, "cache/index3/id");
        /* Last, so that the others count only if the CPU was still there after them. */
        const uint64_t package = read_id(cpu, "topology/physical_package_id");

        if (!package)
            continue;

        const struct cpu_domains place = {find_or_add(&topology, package << 40 | die << 20),
                                          find_or_add(&topology, package << 40 | l3)};

        if (bpf_map_update_elem(map, &cpu, &place, BPF_EXIST))
            return system_failure("cannot tell the gate where CPU %u lies", cpu);
    }
    return 0;
}
