#include "compile/classify.h"

void classify_rule(const struct machine *machine, struct plan_rule *rule)
{
    const struct known_register *reg = machine_register(machine, rule->msr);

    if (!reg)
        return;
    rule->role = (uint8_t)reg->type->role;
    rule->counter = (uint8_t)(reg->type->counter + reg->index);
    rule->sharing = (uint8_t)machine_sharing(machine, reg->type);
}
