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
    LOG_REFUSAL, /* takeovers too: users can cause both at will */
    LOG_MONITOR,
    LOG_AUDIT, /* allowed writes */
    LOG_KIND_COUNT,
};

/* An entry's sequence number counts the entries of its user and kind. A user who was forgotten
 * starts again from zero, so the upper bits tell their visits apart. */
#define VISIT_SHIFT 40
#define VISIT_START(sequence) ((sequence) >> VISIT_SHIFT << VISIT_SHIFT)

/* Each user overwrites only their own entries, and only those of the same kind. */
struct log_key {
    __u32 uid;
    __u16 kind;
    __u16 position; /* sequence % LOG_ENTRIES_PER_USER */
};

/* A log entry that waits to be dropped. */
struct queued_entry {
    struct log_key key;
    __u64 next_sequence; /* the entry's plus one; 0: an empty place */
};

/* The tables that are keyed by a kernel address; see table.h. */
enum table_name {
    FILES,  /* struct file_record, by file */
    TASKS,  /* struct mm_privacy, by the task that made the address space with exec */
    IOCTLS, /* struct ioctl_note, by task */
    TABLE_COUNT,
};

/* The number of CPUs is first rounded up to a power of two, and to at least MIN_TABLE_CPUS. */
#define FILES_PER_CPU 32
#define TASKS_PER_CPU 16
#define IOCTLS_PER_CPU 8
#define MIN_TABLE_CPUS 256

/* A run of gate_state.slots. */
struct table_extent {
    __u32 first;
    __u32 shift; /* leaves as many bits of a hash as an index has */
};

#define TABLE_SIZE(extent) (1ULL << (64 - (extent).shift))

/* In a table that is half full, each user may hold one share; see shares.h. */
#define SHARES_PER_TABLE 8
#define HOLDERS_PER_LINE 16

/* For each slot, the uid whose share it counts towards, plus one; 0 if nobody's. */
struct holder_line {
    __u32 holder[HOLDERS_PER_LINE];
};
PINNED_SIZE(struct holder_line, 64);

/* A table is a run of slots. Each record type below has this size, and begins as a slot does. */
struct slot {
    __u64 key;   /* 0: free */
    __u16 reach; /* a key that tries this slot first is found within so many further tries */
    __u8 payload[14];
};
PINNED_SIZE(struct slot, 24);

/* A confined descriptor. */
struct file_record {
    __u64 file;
    __u16 reach;
    __u16 job;           /* the number of the opener's job under the cache's policy, or 0 */
    __u32 uid;           /* the opener's */
    __u64 ruleset_cache; /* see ruleset_cache.h */
};
PINNED_SIZE(struct file_record, sizeof(struct slot));

/* A file's address, in the form of a trie's key. */
struct file_key {
    __u32 bits;
    __u32 address[2]; /* the lower half first */
};
PINNED_SIZE(struct file_key, 12);

/* The control group in which a confined descriptor was opened. Each name is followed by a slash.
 * The path may be cut short, but only beyond the longest that a grant can name. */
struct opener_cgroup {
    __u32 generation; /* of the policy at the time */
    __u32 length;
    char path[CGROUP_PATH_SIZE + CGROUP_PATH_SIZE / 2 + 8]; /* see append_name */
};
PINNED_SIZE(struct opener_cgroup, 400); /* in the maps of layouts 3 and 4, more space follows */

/* What a job's number stands for. It outlasts the job, for the sake of the log. */
struct job_name {
    __u64 since_ns; /* CLOCK_BOOTTIME; earlier entries of the log mean an earlier job */
    __u32 uid;      /* of the job's latest opener */
    char id[MAX_JOB_ID + 4];
};
PINNED_SIZE(struct job_name, 80);

enum mm_mark {
    MM_SHARED = 1, /* someone else can write the address space, or once could */
    MM_LENT = 2,   /* to a vfork child that has not exec'ed */
    MM_SEALED = 4, /* a write was checked in it, so users may no longer attach */
    MM_DRIVER = 8, /* it has been within reach of a driver that is not known; see drivers.h */
};

/* What has happened to an address space since exec made it. */
struct mm_privacy {
    __u64 task;
    __u32 reach;
    __u32 marks;  /* enum mm_mark */
    __u64 ctx_id; /* the kernel's number for the address space, which it never uses again */
};
PINNED_SIZE(struct mm_privacy, sizeof(struct slot));

/* Which descriptor a task's latest msr ioctl was made on. */
struct ioctl_note {
    __u64 task;
    __u32 reach;
    __u16 cpu;
    __u16 spare;
    __u64 file; /* 0 if the descriptor was not confined */
};
PINNED_SIZE(struct ioctl_note, sizeof(struct slot));

/* A cache line each, so that profilers on different CPUs seldom share one. */
#define ALLOWED_SHARDS 128

struct allowed_shard {
    __u64 count[2]; /* by operation */
} __attribute__((aligned(64)));

/* See loader/gate/idle.c. Layouts before 4 are always awake. */
enum rest {
    AWAKE,
    DOZING, /* the loader is counting descriptors: open no more */
    ASLEEP, /* and some hooks may be detached */
};

struct gate_state {
    __u32 layout;       /* stays first in every layout */
    __u32 counting_set; /* during an upgrade both sets of programs decide, but one counts */
    __u32 closing;      /* `unload` is counting descriptors: open no more */
    __u32 lockouts;     /* users locked out now */
    /* The generation of the policy in force, and a copy of its header; see access.h. The
     * generation is 0 while the policy is being replaced. */
    __u64 header_generation;
    struct policy_header header;
    __u64 driver; /* the instance of the msr module that was calibrated */
    struct frame_layout frames[FRAME_COUNT];
    __u64 refused[2]; /* by operation */
    __u64 unlogged;   /* events that found no room in the log */
    __u64 log_entries;
    __u64 queued; /* log entries that have joined the queue; see log.h */
    struct queued_entry queue[LOG_ENTRIES_PER_USER];
    __u32 rest;         /* enum rest */
    __u32 all_recorded; /* no confined descriptor lacks a record */
    struct allowed_shard allowed[ALLOWED_SHARDS];
    struct table_extent tables[TABLE_COUNT];
    /* The map ends with the last table, and so is only as large as this machine needs. */
    struct slot slots[MAX_CPUS * (FILES_PER_CPU + TASKS_PER_CPU + IOCTLS_PER_CPU)];
};
PINNED_SIZE(struct gate_state, 5530048);

/* One user's counts for one monitor. */
struct tally {
    __u64 matches;
    __u64 window_start_ns;
    __u64 fired;
    __u32 id;    /* the unit that these counts belong to */
    __u32 count; /* towards the threshold */
};

struct user_record {
    struct bpf_spin_lock lock;
    __u32 locked_out_by;   /* a monitor's id; 0: not locked out */
    __u64 holds;           /* one for each open descriptor; see users.h */
    __u64 log_sequence[2]; /* the next for LOG_REFUSAL and for LOG_MONITOR */
};
PINNED_SIZE(struct user_record, 32);

/* The user's lock guards them. */
struct tallies {
    struct tally of[MAX_MONITORS];
};

/* The `users` of layouts 2 to 4, which an upgrade hands on, holds these. */
struct user_with_tallies {
    struct user_record record;
    struct tallies tallies;
};
PINNED_SIZE(struct user_with_tallies, 800);

/* What a sweep has counted; see upkeep.bpf.c. */
struct census {
    __u64 all;
    __u64 dated, undated; /* of those that could go */
    __u64 time_sum;
    __u64 cutoff;
};

/* The books of what comes and goes. */
struct upkeep {
    __u32 records[TABLE_COUNT]; /* slots that have a holder */
    __u32 sweeping;
    __u64 arrivals; /* opens by users who had no record */
    __u64 forgotten_users;
    __u64 displaced[LOG_KIND_COUNT]; /* log entries that were overwritten or dropped */
    struct census census;
    struct tallies forgotten_tallies; /* the sums of the forgotten users' */
};
PINNED_SIZE(struct upkeep, 864);

struct log_entry {
    __u64 sequence;
    __u64 first_ns; /* CLOCK_BOOTTIME */
    __u64 last_ns;
    __u32 count; /* identical events in a row share an entry */
    __u16 job;   /* the number of the user's job, or 0 */
    __u16 spare;
    __u64 value;
    struct verdict verdict;
    char command[16];
    __u32 pid; /* of the latest event */
    __u32 msr;
    __u32 monitor; /* the id of the unit that fired; otherwise 0 */
    __u16 cpu;
    __u8 operation;
    __u8 known; /* enum known_field */
};
PINNED_SIZE(struct log_entry, 104);

/* Who uses the counters of one CPU. An owner is a uid or a JOB_OWNER, stored plus one; 0 is
 * nobody. */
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

#define TAKEOVER_BUCKETS 64

/* What perf has done to the users' counters of one CPU; see perf.bpf.c. */
struct takeover_record {
    __u64 stopped;   /* counters whose global enable bit a user's write left clear */
    __u64 disturbed; /* counters that are still owned, but whose count perf has spoiled */
    __u64 counted;   /* those of them that `counts` has gained since it was last asked for */
    __u32 filters[COUNTER_FILTERS]; /* the address of each filter that a user has written */
    __u16 counts[TAKEOVER_BUCKETS]; /* of takeovers, by the owner modulo TAKEOVER_BUCKETS */
};
PINNED_SIZE(struct takeover_record, 168);

#define RUNNING_WORDS (MAX_BOXES * COUNTERS_PER_BOX / 64)

struct unit_claim {
    __u32 owner;       /* as in struct claims */
    __u32 perf_events; /* that are open on the unit; see uncore.bpf.c */
    __u32 disturbed;   /* perf has opened one since the claim began */
    __u32 spare;
    __u64 running[RUNNING_WORDS]; /* a bit for each counter that the owner has started */
};

/* A package, a die or an L3 cache. */
struct domain {
    struct bpf_spin_lock lock;
    __u32 spare;
    __u64 key; /* by which the loader finds it again; 0: unused */
    struct unit_claim units[UNITS];
};
PINNED_SIZE(struct domain, 720);

/* A machine with two packages has up to 32 L3 caches. */
#define DOMAINS_FOR(cpus) ((cpus) < 24 ? 2 * (cpus) : 45 + (cpus) / 8)

/* Indexes of domains, plus one; 0: not known. */
struct cpu_domains {
    __u32 package; /* or die, where that is what shares the units */
    __u32 l3;
};
PINNED_SIZE(struct cpu_domains, 8);

#define MAX_UNCORE_EVENTS 1024

struct uncore_event {
    __u64 event; /* its address; 0: a free slot */
    __u32 place;
    __u32 spare;
};
PINNED_SIZE(struct uncore_event, 16);

/* For a variable of the kernel's that exists, but that `load` could not find. */
#define ADDRESS_UNKNOWN 1

/* Root's requests that must take the same locks as the hooks. */
enum admin_verb {
    ADMIN_UNLOCK,
    ADMIN_RELEASE,
    ADMIN_FORGET_PROCESSES,
};

#define ANY_USER 0xffffffffU

struct admin_request {
    __u32 verb;
    __u32 uid;
    __u32 cpu;
    __u32 general; /* bitmaps of counters; this one has the units too */
    __u32 fixed;
    /* To empty in both tables of tasks, plus one. Layout 4 lacks it: its program empties them all,
     * and its loader must not take one slot for all. */
    __u32 slot;
};
