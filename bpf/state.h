/* What the kernel programs keep between accesses. Pinned, so versioned by MSRGATE_LAYOUT. */
#pragma once

#include "bpf/abi.h"

#include <linux/bpf.h>

/* Each policy is a new array of its own size, which the programs cannot write. */
#define POLICY_MAP_FLAGS (BPF_F_INNER_MAP | BPF_F_RDONLY_PROG)

#define MAX_FRAME_CHECKS 8

/* Where the kernel's own copy of an argument lies, in bytes above a hook's context, and the
 * return addresses that must be found on the way there. */
struct frame_layout {
    __u64 address[MAX_FRAME_CHECKS];
    __u16 offset[MAX_FRAME_CHECKS];
    __u32 check_count; /* 0: not calibrated */
    __u32 copy_offset;
};

enum frame {
    FRAME_READ,
    FRAME_WRITE,
    FRAME_IOCTL,
    FRAME_COUNT,
};

enum log_kind {
    LOG_REFUSAL,
    LOG_MONITOR,
};

/* Each user overwrites only their own entries, and refusals never overwrite monitor events. */
struct log_key {
    __u32 uid;
    __u16 kind;
    __u16 position; /* sequence % LOG_ENTRIES_PER_USER */
};

struct queued_entry {
    struct log_key key;
    __u64 next_sequence; /* the entry's plus one; 0: an empty place */
};

struct gate_state {
    __u32 layout;       /* stays first in every layout */
    __u32 counting_set; /* during an upgrade both sets of programs decide, but one counts */
    __u32 closing;      /* `unload` is counting descriptors: open no more */
    __u32 lockouts;     /* users locked out now */
    __u64 allowed[2];   /* by operation; open descriptors hold the rest */
    __u64 refused[2];   /* by operation */
    __u64 unlogged;     /* events that found no room in the log */
    __u64 log_entries;
    __u64 driver; /* the instance of the msr module that was calibrated */
    struct frame_layout frames[FRAME_COUNT];
    __u64 queued; /* log entries that have joined the queue; see log.h */
    struct queued_entry queue[LOG_ENTRIES_PER_USER];
};
PINNED_SIZE(struct gate_state, 16728);

/* How every record of a table begins (see table.h). A table has MAX_REACH slots beyond 2^bits. */
struct slot {
    __u64 key;       /* 0: free */
    __u32 reach;     /* no key that hashes to this slot lies more than this many slots on */
    union {          /* what fits here saves each record a word */
        __u32 cpu;   /* of a file */
        __u32 marks; /* of an address space */
    };
};

#define MAX_REACH 127
#define IOCTL_TABLE_BITS 12

/* One confined descriptor, by the address of its file. */
struct file_record {
    struct slot slot;
    __u64 ticket; /* rulesets known to apply; see query.h */
    __u64 allowed[2];
    __u32 uid;
    __u32 reserved;
};
PINNED_SIZE(struct file_record, 48);

/* The confined file of a task's latest msr ioctl; 0 if that file was not confined. */
struct ioctl_record {
    struct slot slot;
    __u64 file;
};
PINNED_SIZE(struct ioctl_record, 24);

enum memory_mark {
    MEMORY_SHARED = 1, /* someone else can write it, or once could */
    MEMORY_LENT = 2,   /* to a vfork child that has not exec'ed */
    MEMORY_SEALED = 4, /* a write was checked in it, so users may no longer attach */
};

/* The history of an address space, kept under the task that made it by exec. */
struct task_record {
    struct slot slot;
    __u64 memory_id;
};
PINNED_SIZE(struct task_record, 24);

struct tally {
    __u64 matches;
    __u64 window_start_ns;
    __u64 fired;
    __u32 id;    /* the unit that these counts belong to */
    __u32 count; /* towards the threshold */
};

struct user_record {
    struct bpf_spin_lock lock;
    __u32 locked_out_by; /* a monitor's id; 0: not locked out */
    __u64 open_files;
    __u64 log_sequence[2]; /* by enum log_kind: entries ever made */
    struct tally tallies[MAX_MONITORS];
};
PINNED_SIZE(struct user_record, 800);

struct log_entry {
    __u64 sequence;
    __u64 first_ns; /* CLOCK_BOOTTIME */
    __u64 last_ns;
    __u64 count; /* identical events in a row share an entry */
    __u64 value;
    struct verdict verdict;
    char command[16];
    __u32 pid; /* of the latest event */
    __u32 msr;
    __u32 monitor; /* the id of the unit that fired; 0 in a refusal */
    __u16 cpu;
    __u8 operation;
    __u8 known; /* enum known_field */
};
PINNED_SIZE(struct log_entry, 104);

enum known_field {
    KNOWN_MSR = 1,
    KNOWN_VALUE = 2,
};

/* Who uses the counters of one CPU. Owners are stored as uid plus one; 0 is nobody. */
struct claims {
    __u32 general[GENERAL_COUNTERS];
    __u32 fixed[FIXED_COUNTERS];
    __u32 filter[COUNTER_FILTERS]; /* the last writer; binding while they own a general counter */
    __u64 fixed_control;           /* as last written */
    __u64 paused;                  /* counters whose owner cleared their global enable bit */
};

struct cpu_record {
    struct bpf_spin_lock lock;
    __u32 reserved;
    struct claims claims;
};
PINNED_SIZE(struct cpu_record, 136);

/* Root's requests that must take the same locks as the hooks. */
enum admin_verb {
    ADMIN_UNLOCK,
    ADMIN_RELEASE,
};

#define ANY_USER 0xffffffffU

struct admin_request {
    __u32 verb;
    __u32 uid;
    __u32 cpu;
    __u32 general; /* bitmaps of counters */
    __u32 fixed;
};
