#include "compile/resolver.h"

#include <stdlib.h>

bool rule_list_has(const struct rule_list *list, uint32_t msr)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->rules[i].msr == msr)
            return true;
    }
    return false;
}

void rule_list_free(struct rule_list *list)
{
    free(list->rules);
}

bool for_another_machine(const struct resolver *resolver)
{
    return resolver->purpose != RESOLVE_TO_ENFORCE &&
           (resolver->machine->stand_in || resolver->machine->host_given);
}

bool applies_here(const struct resolver *resolver, const struct when *when)
{
    return when_matches(when, target_of(resolver->machine));
}

struct target target_of(const struct machine *machine)
{
    return (struct target){machine->id, machine->host};
}
