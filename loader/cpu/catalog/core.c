#include "cpu/catalog/core.h"

#include "util/memory.h"

#include <string.h>

bool core_meets(const struct core *core, const struct condition *condition)
{
    return (core->features & condition->needs) == condition->needs &&
           !(core->features & condition->unless);
}

static bool has_counter(const struct core *core, enum counter_class class, unsigned index)
{
    return class == NO_COUNTER ||
           ((class == GENERAL_COUNTER ? core->general : core->fixed) >> index & 1);
}

bool core_has_register(const struct core *core, const struct known_register *reg)
{
    return core_meets(core, &reg->type->when) && has_counter(core, reg->type->each, reg->index);
}

bool register_was_added(const struct model *model, const struct known_register *reg)
{
    return (reg->type->when.needs & ~model->released.features) ||
           !has_counter(&model->released, reg->type->each, reg->index);
}

unsigned field_repeats(const struct field *field)
{
    if (field->each == NO_COUNTER)
        return 1;
    return field->each == GENERAL_COUNTER ? GENERAL_COUNTERS : FIXED_COUNTERS;
}

uint64_t core_field_mask(const struct core *core, const struct known_register *reg,
                         const struct field *field)
{
    uint64_t mask = 0;

    if (!core_meets(core, &field->when) || !includes_member(field->only, reg->index))
        return 0;
    for (unsigned i = 0; i < field_repeats(field); i++) {
        if (has_counter(core, field->each, i))
            mask |= field->mask << (i * field->step);
    }
    if (field->width != NO_COUNTER) {
        unsigned width = field->width == GENERAL_COUNTER ? core->general_width : core->fixed_width;

        if (width < 64)
            mask &= (1ULL << width) - 1;
    }
    return mask;
}

char *numbered_name(const char *name, unsigned number)
{
    const char *mark = strchr(name, '#');

    if (!mark)
        return xstrdup(name);
    return xasprintf("%.*s%u%s", (int)(mark - name), name, number, mark + 1);
}
