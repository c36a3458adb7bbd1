/* Gives addresses to the boxes that the catalog describes, and only a discovery table locates. */
#include "cpu/probe/probe.h"

#include "bpf/uncore_claims.h"
#include "util/cleanup.h"
#include "util/memory.h"

/* Intel keeps this range for the uncore. A table that points elsewhere is not believed. */
#define FIRST_BOX_MSR 0x2000
#define LAST_BOX_MSR 0x3fff

static bool describes(const struct machine *machine, const struct register_type *type,
                      const struct table_entry *entry)
{
    return type->in_table && type->table_type == entry->type && machine_meets(machine, &type->when);
}

/* 0 if the box has no such register. */
static uint64_t address_in(const struct table_entry *entry, const struct register_type *type)
{
    const uint64_t address = (uint64_t)entry->control + type->msr;

    if (!role_is_select(type->role) && type->role != ROLE_BOX_COUNT)
        return address;
    if (type->index_in_box >= entry->counters)
        return 0;
    return address + (type->role == ROLE_BOX_COUNT ? entry->count_offset : entry->select_offset);
}

/* A count takes values that would raise an interrupt in a select, so no two may share an address.
 * This also skips a box that an earlier package's table has listed. */
static bool is_free_for_box(const struct machine *machine, uint64_t msr)
{
    if (msr < FIRST_BOX_MSR || msr > LAST_BOX_MSR)
        return false;

    const struct known_register *other = machine_register(machine, (uint32_t)msr);

    return !other || !machine_has_register(machine, other);
}

static void forget_from(struct machine *machine, size_t first)
{
    while (machine->placed_count > first)
        free(machine->placed[--machine->placed_count].name);
}

static unsigned next_box(const struct machine *machine, const struct table_entry *entry)
{
    unsigned box = 0;

    for (size_t i = 0; i < machine->placed_count; i++) {
        if (describes(machine, machine->placed[i].type, entry))
            box = machine->placed[i].index + 1;
    }
    return box;
}

/* All of its registers, or none. */
static void place_box(struct machine *machine, const struct table_entry *entry)
{
    const struct catalog *catalog = catalog_get();
    const size_t before = machine->placed_count;
    const unsigned box = next_box(machine, entry);

    for (size_t i = 0; i < catalog->type_count; i++) {
        const struct register_type *type = &catalog->types[i];
        const uint64_t msr = describes(machine, type, entry) ? address_in(entry, type) : 0;

        if (!msr)
            continue;
        if (box >= type->count || !is_free_for_box(machine, msr)) {
            forget_from(machine, before);
            return;
        }
        *APPEND(machine->placed, machine->placed_count) =
            (struct known_register){(uint32_t)msr, box, type, numbered_name(type->name, box)};
    }
}

void machine_place_boxes(struct machine *machine)
{
    AUTO_FREE struct table_entry *entries = NULL;
    size_t count = 0;

    if (!machine_has(machine, "uncore-table"))
        return;
    machine->tables_read = machine->hardware->read_tables(&entries, &count);
    for (size_t i = 0; i < count; i++)
        place_box(machine, &entries[i]);
}
