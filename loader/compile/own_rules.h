/* The rules that a site writes itself: `registers` and allowlists. */
#pragma once

#include "compile/resolver.h"
#include "policy/policy.h"

/* Adds a grant's `registers` and allowlist, linted. They are the same on every kind of CPU. */
int resolve_own_rules(struct resolver *resolver, const struct policy_grant *grant,
                      struct rule_list *list);
/* The same for a list `registers` alone. */
int resolve_registers(struct resolver *resolver, const char *file, const struct policy_rule *rules,
                      size_t count, struct rule_list *list);
/* For rules that are meant for other machines: reports the names that no model has. */
int check_register_names(const char *file, const struct policy_rule *rules, size_t count);
