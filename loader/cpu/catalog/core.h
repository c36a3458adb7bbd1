/* Which of the catalog's registers and bits one core has. */
#pragma once

#include "cpu/catalog/schema.h"

bool core_meets(const struct core *core, const struct condition *condition);
bool core_has_register(const struct core *core, const struct known_register *reg);
/* Whether an earlier release did not list the register for this model (see `added` in
 * policy/README.md). */
bool register_was_added(const struct model *model, const struct known_register *reg);
/* The field's bits that exist on this core. */
uint64_t core_field_mask(const struct core *core, const struct known_register *reg,
                         const struct field *field);
/* How many times a field is repeated, on any CPU. */
unsigned field_repeats(const struct field *field);
/* The name with the number in place of #. The caller frees it. */
char *numbered_name(const char *name, unsigned number);
