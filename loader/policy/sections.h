/* The parts of a policy file, each read in a file of its own. */
#pragma once

#include "policy/field.h"
#include "policy/policy.h"

void read_grant(struct reader *reader, const struct node *node, struct policy_grant *grant);
void read_rule(struct reader *reader, const struct node *node, struct policy_rule *rule);
void read_monitors(struct reader *reader, const struct node *node, struct policy *policy);
