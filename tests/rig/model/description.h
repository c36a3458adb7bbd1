/* A test CPU, as the files of tests/rig/cpus describe it. docs/rig.md gives their format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    MAX_CPUS = 256,
    MAX_COUNTERS = 16, /* general ones, and as many fixed ones */
};

/* Even cores are big and odd ones little. The two differ only on a hybrid CPU. */
enum core_type {
    BIG,
    LITTLE,
    CORE_TYPES,
};

enum scope {
    SCOPE_THREAD,
    SCOPE_CORE,
    SCOPE_DIE,
    SCOPE_PACKAGE,
    SCOPES,
};

enum kind {
    KIND_ABSENT,
    KIND_PLAIN,
    KIND_QEMU,
    KIND_TSC,
    KIND_ENERGY,
    /* boxes.c serves these three. */
    KIND_BOX_SETTING,
    KIND_BOX_COUNTER,
    KIND_BOX_GLOBAL,
    /* From here on, counters.c serves the register. */
    KIND_FREE_RUNNING,
    KIND_SELECT,
    KIND_COUNTER,
    KIND_COUNTER_32,
    KIND_FIXED_COUNTER,
    KIND_FIXED_CONTROL,
    KIND_GLOBAL_CONTROL,
    KIND_STATUS,
    KIND_STATUS_CLEAR,
    KIND_STATUS_SET,
    KIND_IN_USE,
    KINDS,
};

struct definition {
    enum kind kind;
    enum scope scope;
    unsigned index; /* which counter: the register's place in the range that gave it its kind */
    bool writable;
    uint64_t write_mask;
    uint64_t value; /* after a reset */
    uint64_t width;
    uint64_t event;       /* what a fixed or free-running counter counts */
    uint64_t watts, unit; /* energy counts in steps of 2^-unit joules */
    /* Of a box's counter: how far below it its select and its box's control lie, the select's bits
     * that start it, whether it obeys the global control, and whether it sticks at its top. */
    uint64_t select, control, enable, global, sticks;
    /* Of a control: its bits that freeze, thaw, and clear the selects. The next clears the counts.
     */
    uint64_t freeze, thaw, clear;
};

struct msr {
    uint32_t address;
    struct definition on[CORE_TYPES];
    /* CPUs that share the register all use the value of the first of them. */
    _Atomic uint64_t values[MAX_CPUS];
};

/* One output register of one CPUID leaf becomes (QEMU's value & keep) | set. */
struct cpuid_change {
    uint32_t leaf, subleaf;
    bool every_subleaf;
    bool on[CORE_TYPES];
    unsigned output; /* 0 for eax to 3 for edx */
    uint32_t keep, set;
};

struct event {
    uint64_t code;
    uint64_t rate; /* for each 1,000 instructions; of traffic, for each second */
};

struct description {
    struct msr msrs[4096]; /* sorted by address */
    size_t msr_count;
    struct cpuid_change cpuid_changes[256];
    size_t cpuid_change_count;
    struct event events[64], traffic[64];
    size_t event_count, traffic_count;
    bool log_faults;
};

extern struct description description;

/* Adds a file to the description. An error ends QEMU, with the file's name and the line. */
void read_description(const char *path);
struct msr *find_msr(uint32_t address); /* NULL if no line names it */
uint64_t event_rate(uint64_t code);     /* 0 if no line names it */
uint64_t traffic_rate(uint64_t code);

static inline uint64_t low_bits(uint64_t count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}
