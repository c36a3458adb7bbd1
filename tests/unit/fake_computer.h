/* A computer made of tables, and policies resolved on it. */
#pragma once

#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "tests/unit/scratch.h"

#define EVERY_CPU (-1)

/* Starts over: these CPUs, with no CPUID leaf and no register. A package has four CPUs, and
 * each CPU is a core and a module of its own. */
void fake_reset(const char *online, const char *possible);
/* Makes groups of `size` consecutive CPUs. With 0, the machine does not say. */
void fake_topology(enum sharing sharing, unsigned size);
/* Later calls override earlier ones. */
void fake_cpuid(int cpu, uint32_t leaf, uint32_t subleaf, uint32_t eax, uint32_t ebx, uint32_t ecx,
                uint32_t edx);
void fake_model(const char *vendor, unsigned family, unsigned model);
void fake_msr(int cpu, uint32_t msr, uint64_t value);
void fake_tables(const struct table_entry *entries, size_t count);
/* What reading any other register gives; -EIO after a reset. */
extern int fake_read_error;

/* The outcome of the last resolve_* call below. */
extern struct resolved {
    struct machine *machine;
    struct plan plan;
    const char *messages;
} resolved;

/* Opens the fake computer, with --cpu unless cpu_id is NULL. */
void resolve_machine(const char *cpu_id);
int resolve_text(const char *cpu_id, enum purpose purpose, const char *policy);
/* Resolves one grant to group 7 with these keys, which must be accepted. */
void resolve_grant(const char *cpu_id, enum purpose purpose, const char *keys);

/* The first rule for the register on a CPU, or NULL. */
const struct plan_rule *rule_on(unsigned cpu, uint32_t msr);
/* The kernel's verdict on a write by group 7. */
enum reason verdict_on_write(unsigned cpu, uint32_t msr, uint64_t value);

#define UNLISTED 0xdead0001U
#define READ_ONLY 0xdead0002U
/* The bits that may be written, or one of the two above. */
uint64_t access_on(unsigned cpu, uint32_t msr);
