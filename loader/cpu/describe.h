/* Registers, bits and refusals in words. Callers free the strings. */
#pragma once

#include "cpu/machine.h"

#define WATCHDOG_FIX \
    "`watchdog: pause` in the policy frees it, as does `sysctl kernel.nmi_watchdog=0`"

/* NULL if policy/ has no name for it on this machine. */
char *register_name(const struct machine *machine, uint32_t msr);
/* "IA32_PERFEVTSEL0 (0x186)", or the number alone. */
char *describe_register(const struct machine *machine, uint32_t msr);
/* Reads a number, or a name in any letter case. Reports a fault, suggesting the nearest name. */
int register_parse(const char *text, uint32_t *msr);
/* "bit 20, INT: would raise interrupts" */
char *describe_bits(const struct machine *machine, uint32_t msr, uint64_t bits);
/* The fixed word for a unit: "cache-boxes", "umc". */
const char *unit_name(enum uncore_unit unit);
/* A phrase that gives the reason for a verdict. It covers every enum reason. */
char *describe_verdict(const struct machine *machine, uint32_t msr, const struct verdict *verdict);
/* The reason's fixed word in JSON: "allowed", "unlisted", "read-only", "needs-run", ... */
const char *reason_word(enum reason reason);
