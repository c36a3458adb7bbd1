/* msr-safe's allowlists: pairs of a register and a write mask, with # comments. */
#pragma once

#include "policy/policy.h"

#define MAX_ALLOWLIST_BYTES (1U << 20)

/* Gives one rule for each register, in their order; the caller frees *rules. A zero mask is
 * read-only, and other bits are kept. Reports every fault, and then returns BAD_INPUT. */
int allowlist_parse(const char *path, const char *data, size_t size, struct policy_rule **rules,
                    size_t *count);
