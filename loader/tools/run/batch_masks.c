#include "tools/run/batch_masks.h"

#include "compile/listing.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

struct cpu_class {
    unsigned first_cpu;
    struct listing listing;
};

struct classes {
    struct cpuset *own; /* the CPUs of each of the user's bindings */
    struct cpu_class *items;
    size_t own_count, count;
};

static bool have_same_grants(const struct classes *classes, unsigned one, unsigned other)
{
    for (size_t i = 0; i < classes->own_count; i++) {
        if (cpuset_has(&classes->own[i], one) != cpuset_has(&classes->own[i], other))
            return false;
    }
    return true;
}

static uint16_t class_of(struct classes *classes, const struct plan *plan,
                         const struct identity *who, unsigned cpu)
{
    size_t index = 0;

    while (index < classes->count &&
           !have_same_grants(classes, classes->items[index].first_cpu, cpu))
        index++;
    if (index == classes->count)
        *APPEND(classes->items, classes->count) =
            (struct cpu_class){cpu, listing_of(plan, who, cpu)};
    return (uint16_t)(index + 1);
}

static void enter_class(struct batch_table *table, const struct cpu_class *class)
{
    for (size_t i = 0; i < class->listing.count; i++) {
        const struct listed *listed = &class->listing.items[i];
        const uint64_t key = batch_key(table, class->first_cpu, listed->msr);

        table->slots[batch_slot(table, key)] = (struct batch_entry){key, listed->widest_mask};
    }
}

struct batch_table *batch_masks_collect(const struct plan *plan, const struct identity *who,
                                        unsigned cpu_count)
{
    struct batch_table head = {.unconfined = identity_is_root(who), .slot_bits = 1};
    struct classes classes = {0};
    size_t entries = 0;

    for (size_t i = 0; !head.unconfined && i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        const unsigned first = cpuset_next(&binding->cpus, 0);

        if (first < cpu_count && binding_applies(plan, binding, who, first))
            *APPEND(classes.own, classes.own_count) = binding->cpus;
    }
    head.granted = head.unconfined || classes.own_count;
    for (unsigned cpu = 0; classes.own_count && cpu < cpu_count; cpu++)
        head.class_of[cpu] = class_of(&classes, plan, who, cpu);
    for (size_t i = 0; i < classes.count; i++)
        entries += classes.items[i].listing.count;
    while (1UL << head.slot_bits < 4 * entries)
        head.slot_bits++;

    struct batch_table *table = xcalloc(1, batch_table_size(head.slot_bits));

    memcpy(table, &head, sizeof(head));
    for (size_t i = 0; i < classes.count; i++) {
        enter_class(table, &classes.items[i]);
        listing_free(&classes.items[i].listing);
    }
    free(classes.items);
    free(classes.own);
    return table;
}
