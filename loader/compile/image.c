/* Lays a plan out as the kernel's cells. */
#include "compile/image.h"

#include "bpf/policy.h"
#include "bpf/uncore_claims.h"
#include "compile/kept.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

#include <string.h>
#include <sys/param.h>

#define MAX_EVICTIONS 200
#define MAX_SPARSE_SLOTS 1024U
/* The programs of layout 2 look for an exempt uid among the rules, in this ruleset. */
#define LAYOUT2_EXEMPTIONS (MAX_RULESETS + 1ULL)

static uint32_t cells_for(unsigned items, unsigned per_cell)
{
    return (items + per_cell - 1) / per_cell;
}

static uint8_t flags_of(const struct plan_rule *rule)
{
    bool shared_control = rule->role == ROLE_FIXED || rule->role == ROLE_GLOBAL;
    /* Ownership depends on the value of a control register, whatever its mask. */
    bool control = shared_control || rule->role == ROLE_SELECT || rule->role == ROLE_OVERFLOW;
    bool constrained = rule->must_set || rule->bound_count;

    if (!rule->writable)
        return 0;
    if (rule->write == UINT64_MAX && !constrained && !control)
        return RULE_WRITABLE | RULE_ANY_VALUE;
    if (constrained || rule_keeps_bits(rule))
        return RULE_WRITABLE | RULE_ZERO_MATTERS;
    return RULE_WRITABLE | RULE_MASK_ONLY |
           (shared_control || role_is_freeze(rule->role) ? RULE_ZERO_MATTERS : 0);
}

/* Cuckoo hashing: a rule takes one of its two cells, and sends the occupant to its other one. */
static bool place_rule(union cell *cells, struct rule_cell rule)
{
    const struct policy_header *header = &cells[0].header;
    uint32_t came_from = 0;

    for (unsigned evictions = 0; evictions < MAX_EVICTIONS; evictions++) {
        uint32_t first = rule_slot(header, rule.key, false);
        uint32_t slot = first == came_from ? rule_slot(header, rule.key, true) : first;
        struct rule_cell evicted = cells[slot].rule;

        cells[slot].rule = rule;
        if (!evicted.key)
            return true;
        rule = evicted;
        came_from = slot;
    }
    return false;
}

struct layout {
    const struct plan *plan;
    const struct kept_register *kept;
    size_t kept_count;
    uint32_t exemptions_at, bounds_at, cpus_at, paths_at, kept_at;
    uint32_t cells_per_cpuset, cells_per_kept;
    unsigned version; /* the layout of the programs that will read it */
};

static uint32_t kept_cells_at(const struct layout *layout, size_t index)
{
    return layout->kept_at + (uint32_t)index * layout->cells_per_kept;
}

static uint8_t role_of(const struct layout *layout, const struct plan_rule *rule)
{
    /* Older programs would take a role that they do not know for that of the global control. */
    if ((layout->version == 2 && rule->role == ROLE_OVERFLOW) ||
        (layout->version < FIRST_UNCORE_LAYOUT && role_is_of_box(rule->role)))
        return ROLE_NONE;
    /* A site's rule that allows a box every value has never needed a look at it, and its threaded
     * tools must go on working. Such a write respects others' claims, and makes none. */
    if (!role_is_of_box(rule->role) || !(flags_of(rule) & RULE_ANY_VALUE))
        return rule->role;
    return role_is_freeze(rule->role) ? ROLE_FREEZE_UNSEEN : ROLE_BOX_PART;
}

static struct rule_cell rule_cell_of(const struct layout *layout, uint64_t ruleset,
                                     const struct plan_rule *rule)
{
    struct rule_cell cell = {
        .key = ruleset << 32 | rule->msr,
        .write = rule->write,
        .must_set = rule->must_set,
        .bounds_at = layout->bounds_at + rule->first_bound,
        .bound_count = rule->bound_count,
        /* More bounds than the kernel checks must not pass for fewer. */
        .flags = rule->bound_count > MAX_BOUNDS ? 0 : flags_of(rule),
        .role = role_of(layout, rule),
        .unit = rule->unit,
        .index_in_box = rule->index_in_box,
        .counter = rule->counter,
    };

    if (rule_keeps_bits(rule))
        cell.kept_at =
            kept_cells_at(layout, kept_register_index(layout->kept, layout->kept_count, rule->msr));
    return cell;
}

static bool place_rules(union cell *cells, const struct layout *layout)
{
    const struct plan *plan = layout->plan;

    for (size_t set = 0; set < plan->ruleset_count; set++) {
        for (size_t i = 0; i < plan->rulesets[set].rule_count; i++) {
            const struct plan_rule *rule = &plan->rules[plan->rulesets[set].first_rule + i];

            if (!place_rule(cells, rule_cell_of(layout, set + 1, rule)))
                return false;
        }
    }
    return true;
}

/* A user who is listed twice gets one cell. */
static bool place_layout2_exemptions(union cell *cells, const struct plan *plan)
{
    for (size_t i = 0; i < plan->exempt_count; i++) {
        const struct plan earlier = {.exempt = plan->exempt, .exempt_count = i};
        const uint32_t uid = plan->exempt[i];

        if (!plan_exempts(&earlier, uid) &&
            !place_rule(cells, (struct rule_cell){.key = LAYOUT2_EXEMPTIONS << 32 | uid}))
            return false;
    }
    return true;
}

/* With the closing slash. */
static uint16_t path_length(const struct plan_grant *grant)
{
    return grant->cgroup[0] ? (uint16_t)(strlen(grant->cgroup) + 1) : 0;
}

static uint32_t cells_for_paths(const struct plan *plan)
{
    uint32_t count = 0;

    for (size_t i = 0; i < plan->binding_count; i++)
        count += cells_for(path_length(grant_of(plan, &plan->bindings[i])), sizeof(union cell));
    return count;
}

/* The longest path comes first. Equal ones keep the order of the plan, which cpus_at shows. */
static int by_path_length(const void *left, const void *right)
{
    const struct binding_cell *a = left, *b = right;

    return ORDER(b->cgroup_length, a->cgroup_length) ?: ORDER(a->cpus_at, b->cpus_at);
}

static void place_path(char *place, const char *path, uint16_t length)
{
    memcpy(place, path, length);
    place[length - 1] = '/';
}

static void place_bindings(union cell *cells, const struct layout *layout)
{
    union cell *bindings = &cells[cells[0].header.bindings_at];
    const struct plan *plan = layout->plan;
    uint32_t path_at = layout->paths_at;

    for (uint32_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        const struct plan_grant *grant = grant_of(plan, binding);
        const uint16_t length = path_length(grant);
        const uint32_t cpus_at = layout->cpus_at + i * layout->cells_per_cpuset;

        bindings[i].binding = (struct binding_cell){.kind = grant->kind,
                                                    .id = grant->id,
                                                    .ruleset = binding->ruleset + 1,
                                                    .cpus_at = cpus_at,
                                                    .cgroup_at = length ? path_at : 0,
                                                    .cgroup_length = length,
                                                    .job = grant->job_number,
                                                    .since = grant->since};
        for (uint32_t part = 0; part < layout->cells_per_cpuset; part++)
            memcpy(cells[cpus_at + part].cpus, &binding->cpus.words[part * (CPUS_PER_CELL / 64)],
                   sizeof(cells->cpus));
        if (length)
            place_path((char *)&cells[path_at], grant->cgroup, length);
        path_at += cells_for(length, sizeof(union cell));
    }
    if (path_at != layout->paths_at)
        qsort(bindings, plan->binding_count, sizeof(*bindings), by_path_length);
}

static void place_the_rest(union cell *cells, const struct layout *layout)
{
    const struct policy_header *header = &cells[0].header;
    const struct plan *plan = layout->plan;

    for (size_t i = 0; i < plan->bound_count; i++)
        cells[layout->bounds_at + i].bound = plan->bounds[i];
    for (size_t i = 0; i < plan->exempt_count; i++)
        cells[layout->exemptions_at + i].exempt_uid = plan->exempt[i];
    if (plan->exempt_count)
        qsort(&cells[layout->exemptions_at], plan->exempt_count, sizeof(*cells), by_leading_u32);
    place_bindings(cells, layout);
    for (size_t i = 0; i < plan->kept_count; i++) {
        const struct plan_kept *kept = &plan->kept[i];
        size_t index = kept_register_index(layout->kept, layout->kept_count, kept->msr);

        if (index == layout->kept_count || kept->cpu >= header->cpu_count)
            continue;
        union cell *cell = &cells[kept_cells_at(layout, index) + kept->cpu / KEPT_PER_CELL];
        cell->kept.value[kept->cpu % KEPT_PER_CELL] = kept->value & ~layout->kept[index].never_kept;
        cell->kept.known |= 1U << (kept->cpu % KEPT_PER_CELL);
    }
}

/* Where it costs little, the table is sparse, so that few rules need their second cell. */
static uint32_t slots_for(size_t keys)
{
    return (uint32_t)(MAX(keys * 9 / 4, MIN(keys * 6, MAX_SPARSE_SLOTS)) + 8);
}

static uint32_t header_flags(const struct plan *plan)
{
    uint32_t flags = plan->audit_writes ? AUDIT_WRITES : 0;

    for (size_t i = 0; i < plan->grant_count; i++) {
        if (plan->grants[i].id == SELF_TEST_UID)
            flags |= GRANTS_SELF_TEST;
    }
    return flags;
}

struct image image_for_layout(const struct plan *plan, unsigned cpu_count, uint32_t generation,
                              unsigned version)
{
    const bool for_layout2 = version == 2;
    struct policy_header header = {
        .seed = GOLDEN_RATIO,
        .generation = generation,
        .rule_slots = slots_for(plan->rule_count + plan->exempt_count + plan->binding_count),
        .binding_count = (uint32_t)plan->binding_count,
        .cpu_count = cpu_count < MAX_CPUS ? cpu_count : MAX_CPUS,
        .monitor_count = (uint32_t)plan->monitor_count | (for_layout2 ? 0 : header_flags(plan)),
    };
    struct layout layout = {
        .plan = plan,
        .version = version,
        .cells_per_cpuset = cells_for(header.cpu_count, CPUS_PER_CELL),
        .cells_per_kept = cells_for(header.cpu_count, KEPT_PER_CELL),
    };
    AUTO_FREE struct kept_register *kept = kept_registers(plan, &layout.kept_count);

    layout.kept = kept;
    for (;;) {
        header.bindings_at = 1 + header.rule_slots;
        layout.exemptions_at = header.bindings_at + header.binding_count;
        layout.bounds_at = layout.exemptions_at + (uint32_t)plan->exempt_count;
        layout.cpus_at = layout.bounds_at + (uint32_t)plan->bound_count;
        layout.paths_at = layout.cpus_at + header.binding_count * layout.cells_per_cpuset;
        layout.kept_at = layout.paths_at + cells_for_paths(plan);

        struct image image = {.count = kept_cells_at(&layout, layout.kept_count)};
        image.cells = xcalloc(image.count, sizeof(union cell));
        image.cells[0].first =
            (struct first_cell){header, layout.exemptions_at, (uint32_t)plan->exempt_count};
        if (place_rules(image.cells, &layout) &&
            (!for_layout2 || place_layout2_exemptions(image.cells, plan))) {
            place_the_rest(image.cells, &layout);
            return image;
        }
        image_free(&image);
        header.seed = (header.seed * GOLDEN_RATIO + 2) | 1;
        header.rule_slots += header.rule_slots / 8;
    }
}

struct image image_build(const struct plan *plan, unsigned cpu_count, uint32_t generation)
{
    return image_for_layout(plan, cpu_count, generation, MSRGATE_LAYOUT);
}

void image_free(struct image *image)
{
    free(image->cells);
    *image = (struct image){0};
}
