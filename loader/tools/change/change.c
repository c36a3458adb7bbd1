#include "tools/change/change.h"

#include "compile/derive.h"
#include "compile/kept.h"
#include "cpu/probe/probe.h"
#include "gate/domains.h"
#include "gate/perf/room.h"
#include "gate/restated.h"
#include "util/cleanup.h"
#include "util/registers.h"
#include "util/report.h"

/* Reads the values and returns their new count. A register that cannot be read is left out, and
 * the kernel then refuses writes to it. */
static size_t read_kept(struct plan_kept *values, size_t count)
{
    AUTO(msr_nodes_close) struct msr_nodes nodes = msr_nodes_open();
    size_t known = 0;

    for (size_t i = 0; i < count; i++) {
        struct plan_kept kept = values[i];

        if (nodes.registers.read(&nodes.registers, kept.cpu, kept.msr, &kept.value) == 0)
            values[known++] = kept;
    }
    return known;
}

int change_read_kept(const struct plan *plan, struct plan_kept **readings, size_t *count)
{
    struct cpuset online;
    int error = cpuset_read("online", &online);

    if (error)
        return error;
    *readings = kept_values_lacking(plan, &online, count);
    *count = read_kept(*readings, *count);
    return 0;
}

int change_check_cgroups(const struct gate *gate)
{
    if (gate->state->layout != 2)
        return 0;
    return failure(-EPROTO, "the running gate is of an older release, and knows no control groups; "
                            "upgrade it with `msrgate load`");
}

/* An older gate would let users overwrite each other's counters. */
static int check_boxes(const struct gate *gate, const struct plan *next)
{
    for (size_t i = 0; i < next->rule_count && gate->state->layout < FIRST_UNCORE_LAYOUT; i++) {
        if (role_is_of_box(next->rules[i].role) && !next->rules[i].line)
            return failure(-EPROTO, "the running gate is of an older release, and knows no uncore "
                                    "counters; upgrade it with `msrgate load`");
    }
    return 0;
}

static int place_cpus(const struct gate *gate)
{
    AUTO(machine_close) struct machine *machine = NULL;
    struct cpuset cpus = {0};
    int error = gate_unplaced_cpus(gate, &cpus);

    if (error || cpuset_is_empty(&cpus))
        return error;
    return machine_open(gate->plan.cpu_id, &machine)
               ?: gate_place_cpus(gate, &cpus, machine_has_uncore_per_die(machine));
}

/* A CPU that could not be placed is refused the units, and gets all else. */
int change_nodes(const struct gate *gate)
{
    int error = place_cpus(gate);

    return first_error(gate_match_nodes(gate), error);
}

int change_kernel(struct gate *gate, const struct plan *next)
{
    if ((plan_names_cgroups(next) && change_check_cgroups(gate)) || check_boxes(gate, next))
        return -EPROTO;
    const uint32_t generation = gate->generation + 1;
    AUTO_FREE struct plan_kept *kept = NULL;
    size_t count = 0;
    int error = gate_check_generations(gate, 1) ?: gate_check_nodes(gate, next) ?: change_read_kept(next, &kept, &count);

    if (error)
        return error;
    AUTO(plan_free) struct plan plan = plan_completed(next, generation, kept, count);
    AUTO(image_free)
    struct image image = image_for_layout(&plan, gate->cpu_count, generation, gate->state->layout);

    return gate_publish(gate, &plan, &image);
}

int change_plan(struct gate *gate, const struct plan *next)
{
    int error = change_kernel(gate, next);

    return error ? error : change_nodes(gate);
}

int change_restate(struct gate *gate, struct plan *next)
{
    /* With no room for the file, a new map can still hold the plan. */
    return gate_restate(gate, next) ? change_kernel(gate, next) : 0;
}

int change_policy(struct gate *gate, const struct plan *fresh)
{
    AUTO(plan_free) struct plan next = {0};
    uint32_t former_generation = gate->generation;
    int error = plan_replacing(&gate->plan, fresh, &next);

    if (!error)
        error = perf_make_room(&gate->plan, &next, "");
    if (!error)
        error = change_kernel(gate, &next);
    if (gate->generation != former_generation)
        gate->state->closing = 0;
    return error ? error : change_nodes(gate);
}

int change_settle(const struct gate *gate, int error)
{
    perf_give_back(&gate->plan);
    return error;
}
