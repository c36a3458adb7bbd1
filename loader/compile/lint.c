#include "compile/lint.h"

#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <inttypes.h>

static bool applies(const struct machine *machine, const struct danger *danger, uint32_t msr)
{
    if (msr < danger->first || msr > danger->last || (msr - danger->first) % danger->step)
        return false;
    for (size_t i = 0; i < machine->core_count; i++) {
        if (core_meets(&machine->cores[i], &danger->when))
            return true;
    }
    return false;
}

/* Without `keep`, even a narrow mask lets a write clear all other bits. */
static bool is_excepted(const struct danger *danger, const struct plan_rule *rule)
{
    return danger->has_exception && rule->keep == danger->harmless_keep &&
           !(rule->write & ~danger->harmless_bits);
}

/* Whatever this CPU claims to have: a bit that it lacks today is still not one to grant. */
static uint64_t dangerous_bits(const struct machine *machine, uint32_t msr)
{
    const struct known_register *reg = machine_register(machine, msr);
    uint64_t bits = 0;

    for (size_t i = 0; reg && i < reg->type->field_count; i++) {
        const struct field *field = &reg->type->fields[i];

        for (unsigned repeat = 0; field->dangerous && repeat < field_repeats(field); repeat++)
            bits |= field->mask << (repeat * field->step);
    }
    return bits;
}

char *describe_danger(const struct machine *machine, const struct plan_rule *rule)
{
    const struct catalog *catalog = catalog_get();
    const struct danger *read = NULL, *write = NULL;
    uint64_t bits = rule->writable ? rule->write & dangerous_bits(machine, rule->msr) : 0;
    char *text = NULL;

    for (size_t i = 0; i < catalog->danger_count; i++) {
        const struct danger *danger = &catalog->dangers[i];

        if (!applies(machine, danger, rule->msr))
            continue;
        if (!read && danger->read)
            read = danger;
        if (!write && danger->write && rule->writable && !is_excepted(danger, rule))
            write = danger;
    }
    if (read)
        xappend(&text, "; ", "reading %s", read->read);
    if (write)
        xappend(&text, "; ", "writing %s", write->write);
    if (write && write->has_exception)
        xappend(&text, " ", "(only 'write: %#" PRIx64 "' with 'others: %s' is harmless)",
                write->harmless_bits, write->harmless_keep ? "keep" : "zero");
    if (bits) {
        AUTO_FREE char *named = describe_bits(machine, rule->msr, bits);

        xappend(&text, "; ", "%s", named);
    }
    return text;
}
