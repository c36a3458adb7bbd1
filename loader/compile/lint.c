#include "compile/lint.h"

#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <inttypes.h>

static bool applies(const struct machine *machine, const struct danger *danger, uint32_t msr)
{
    return msr >= danger->first && msr <= danger->last &&
           (msr - danger->first) % danger->step == 0 && machine_meets(machine, &danger->when);
}

/* Whether the rule fits the `except` of an entry in dangerous.yaml. `keep` has to match as well as
 * the mask, because without `keep` even a narrow mask lets a write clear all other bits. */
static bool is_excepted(const struct danger *danger, const struct plan_rule *rule)
{
    return danger->has_exception && rule->keep == danger->harmless_keep &&
           !(rule->write & ~danger->harmless_bits);
}

/* The first entries of dangerous.yaml that fit a rule; NULL where none does. */
struct hazards {
    const struct danger *read, *write;
};

static struct hazards find_hazards(const struct machine *machine, const struct plan_rule *rule,
                                   bool errors)
{
    const struct catalog *catalog = catalog_get();
    struct hazards found = {0};

    for (size_t i = 0; i < catalog->danger_count; i++) {
        const struct danger *danger = &catalog->dangers[i];

        if (danger->is_error != errors || !applies(machine, danger, rule->msr))
            continue;
        if (!found.read && danger->read)
            found.read = danger;
        if (!found.write && danger->write && rule->writable && !is_excepted(danger, rule))
            found.write = danger;
    }
    return found;
}

static char *describe_hazards(struct hazards hazards)
{
    const struct danger *write = hazards.write;
    char *text = NULL;

    if (hazards.read)
        xappend(&text, "; ", "reading %s", hazards.read->read);
    if (write)
        xappend(&text, "; ", "writing %s", write->write);
    if (write && write->has_exception)
        xappend(&text, " ", "(only 'write: %#" PRIx64 "' with 'others: %s' is harmless)",
                write->harmless_bits, write->harmless_keep ? "keep" : "zero");
    return text;
}

/* The field's bits for every counter that any CPU could have. */
static uint64_t widest_mask(const struct field *field)
{
    uint64_t bits = 0;

    for (unsigned repeat = 0; repeat < field_repeats(field); repeat++)
        bits |= field->mask << (repeat * field->step);
    return bits;
}

/* The register's dangerous bits, including those of fields that this CPU does not report. A bit
 * that the CPU lacks today should still not be granted. */
static uint64_t dangerous_bits(const struct machine *machine, uint32_t msr)
{
    const struct known_register *reg = machine_register(machine, msr);
    uint64_t bits = 0;

    for (size_t i = 0; reg && i < reg->type->field_count; i++) {
        if (reg->type->fields[i].dangerous)
            bits |= widest_mask(&reg->type->fields[i]);
    }
    return bits;
}

char *describe_danger(const struct machine *machine, const struct plan_rule *rule)
{
    uint64_t bits = rule->writable ? rule->write & dangerous_bits(machine, rule->msr) : 0;
    char *text = describe_hazards(find_hazards(machine, rule, true));

    if (bits) {
        AUTO_FREE char *named = describe_bits(machine, rule->msr, bits);

        xappend(&text, "; ", "%s", named);
    }
    return text;
}

/* The bits that a profile's entry writes. For a counter's registers this includes fields that the
 * CPU lacks: those are reserved, and setting one only faults. For other registers it does not,
 * because the same bits may mean something else on this model. */
static uint64_t bits_of_entry(const struct machine *machine, const struct known_register *reg,
                              const struct profile_entry *entry)
{
    uint64_t bits = 0;

    for (size_t i = 0; i < reg->type->field_count; i++) {
        const struct field *field = &reg->type->fields[i];

        if ((entry->fields >> i & 1) &&
            (reg->type->role != ROLE_NONE || machine_meets(machine, &field->when)))
            bits |= widest_mask(field);
    }
    return bits;
}

/* Whether some profile writes the register on this machine, and if so which bits. */
static bool profiles_write(const struct machine *machine, uint32_t msr, uint64_t *bits)
{
    const struct catalog *catalog = catalog_get();
    const struct known_register *reg = machine_register(machine, msr);
    bool written = false;

    if (!reg || !machine_has_register(machine, reg))
        return false;
    for (size_t i = 0; i < catalog->profile_count; i++) {
        const struct profile *profile = &catalog->profiles[i];

        for (size_t j = 0; j < profile->entry_count; j++) {
            const struct profile_entry *entry = &profile->entries[j];

            if (entry->type != reg->type || !entry->writable)
                continue;
            uint64_t own = bits_of_entry(machine, reg, entry);

            *bits |= own;
            written |= own || !entry->fields;
        }
    }
    return written;
}

char *describe_doubt(const struct machine *machine, const struct plan_rule *rule)
{
    struct hazards hazards = find_hazards(machine, rule, false);
    char *text = describe_hazards(hazards);
    uint64_t harmless = 0;

    if (!rule->writable || hazards.write)
        return text;
    if (!profiles_write(machine, rule->msr, &harmless)) {
        xappend(&text, "; ", "writing is not known to be harmless on %s", machine->id);
    } else if (rule->write & ~harmless) {
        AUTO_FREE char *named = describe_bits(machine, rule->msr, rule->write & ~harmless);

        xappend(&text, "; ", "not known to be harmless on %s: %s", machine->id, named);
    }
    return text;
}

uint64_t harmless_bits(const struct machine *machine, uint32_t msr)
{
    uint64_t bits = 0;

    profiles_write(machine, msr, &bits);
    return bits;
}
