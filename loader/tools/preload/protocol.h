/* The protocol between the library in a tool's process and the companion process of `msrgate run`.
 * The library connects and sends one request. The companion prints any message for the user, sends
 * the rules if they were asked for, and closes the connection. The kernel trusts neither side. */
#pragma once

#include <stdint.h>

/* The companion's name in the abstract socket namespace. */
#define SOCKET_VARIABLE "MSRGATE_RUN_SOCKET"
/* The process id of the command itself, to tell it from its children. */
#define COMMAND_VARIABLE "MSRGATE_RUN_PID"
/* Set by --merge. */
#define MERGE_VARIABLE "MSRGATE_RUN_MERGE"
/* Set by --pretend, to its argument. */
#define PRETEND_VARIABLE "MSRGATE_RUN_PRETEND"

enum request_kind {
    REQUEST_RULES, /* answered with a descriptor that holds a struct merge_table */
    REFUSED_OPEN,
    REFUSED_READ,
    REFUSED_WRITE,
    MERGED_WRITE,
    OPENED_FOR_WRITING,
    COMMAND_ENDS,
    /* These have NO_CPU, and so a companion that is older than they are ignores them. */
    REQUEST_BATCH_TABLE, /* answered with a descriptor that holds a struct batch_table */
    REQUEST_ALLOWLIST,   /* and with one that holds the user's own list, as text */
};

#define NO_CPU UINT32_MAX

struct request {
    uint64_t offset; /* the register */
    uint64_t value;  /* what was written; for MERGED_WRITE, the bits that the merge changed */
    uint32_t cpu;
    uint16_t kind;
    uint16_t error; /* the errno that the tool gets */
};

/* One of this user's rules for writing, on a run of CPUs. */
struct merge_rule {
    uint64_t added; /* bits that the rule requires, and that a merge sets */
    uint64_t write;
    uint64_t never_kept; /* protected bits that are written as zero whatever the register holds */
    uint32_t msr;
    uint16_t first_cpu;
    uint16_t last_cpu;
    uint64_t keep; /* 0: the bits outside `write` must be zero */
};

struct merge_table {
    uint32_t superseded; /* set when the table is out of date: ask for it again */
    uint32_t count;
    struct merge_rule rules[]; /* sorted by register */
};
