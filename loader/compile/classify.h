#pragma once

#include "compile/plan.h"
#include "cpu/machine.h"

/* Sets the role, counter and sharing that go with the rule's address. */
void classify_rule(const struct machine *machine, struct plan_rule *rule);
