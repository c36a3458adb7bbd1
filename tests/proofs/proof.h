/* What the CBMC harnesses share. CBMC gives a function without a body every possible result. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>
#include <stdint.h>

#ifndef __CPROVER__
/* CBMC knows these two by itself. The linter does not. */
void __CPROVER_assume(bool condition);
void __CPROVER_assert(bool condition, const char *name);
#endif

#define ASSUME(condition) __CPROVER_assume(condition)

/* Assumptions that exclude too much would prove anything. So CBMC runs a second time, and must then
 * find a case for each REACHABLE, which it reports as a failed assertion. */
#ifdef FIND_CASES
#define PROVE(condition, name) ((void)(condition))
#define REACHABLE(condition, name) __CPROVER_assert(!(condition), "reachable: " name)
#else
#define PROVE(condition, name) __CPROVER_assert(condition, name)
#define REACHABLE(condition, name) ((void)(condition))
#endif

uint64_t nondet_word(void);
uint32_t nondet_number(void);
bool nondet_choice(void);

static inline bool bit(uint64_t word, unsigned index)
{
    return (word >> index & 1) != 0;
}

/* What the driver copies after the check. A value that is not trusted can have become any other.
 * Reclaim can zero any part of a trusted one, unless the rule's flags have the gate prevent that.
 */
static inline uint64_t value_that_lands(uint64_t checked, bool trusted, uint8_t rule_flags)
{
    if (!trusted)
        return nondet_word();
    return rule_flags & RULE_ZERO_MATTERS ? checked : checked & nondet_word();
}
