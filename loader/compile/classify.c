#include "compile/classify.h"

void classify_rule(const struct machine *machine, struct plan_rule *rule)
{
    const struct known_register *reg = machine_register(machine, rule->msr);

    if (!reg || (reg->type->of_box &&
                 !machine_meets(machine, &(struct condition){.needs = reg->type->only_with})))
        return;
    rule->role = (uint8_t)reg->type->role;
    rule->counter = (uint8_t)(reg->type->counter + reg->index);
    rule->unit = reg->type->unit % UNITS;
    rule->index_in_box = reg->type->index_in_box & (COUNTERS_PER_BOX - 1U);
    rule->sharing = (uint8_t)machine_sharing(machine, reg->type);
}
