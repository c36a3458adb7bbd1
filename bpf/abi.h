/* What the kernel programs and the loader share. Changing a size or a meaning needs a new
 * MSRGATE_LAYOUT and a migration, because these structures stay pinned across upgrades. */
#pragma once

#include <linux/types.h>

#define MSRGATE_LAYOUT 5
#define OLDEST_LAYOUT 2 /* that the loader can serve, and upgrade */
#define FIRST_UNCORE_LAYOUT 4
#define FIRST_IDLE_LAYOUT 4
#define FIRST_SLOT_LAYOUT 5
#define FIRST_PACKING_LAYOUT 5
#define MSR_DEVICE_MAJOR 202
#define MAX_CPUS 4096
#define MAX_RULESETS 4095
#define MAX_BINDINGS 8192
#define MAX_BOUNDS 8
#define MAX_MONITORS 24
#define MAX_USERS 4096
#define LOG_ENTRIES 8192
#define LOG_ENTRIES_PER_USER 1024
/* A control group's path, from the root of the version 2 hierarchy, with a closing slash and NUL.
 */
#define CGROUP_PATH_SIZE 256
#define MAX_JOB_ID 64
/* A temporary grant with a control group has a number from 1 up to this, and owns counters itself,
 * under an id that account tools do not hand out. */
#define MAX_JOB_NUMBER 8192
#define JOB_OWNER(number) (0xffff0000U + (number))
#define JOB_OF_OWNER(owner) ((owner)-JOB_OWNER(0) <= MAX_JOB_NUMBER ? (owner)-JOB_OWNER(0) : 0)
/* `load` proves the gate under this id, which account tools do not hand out. */
#define SELF_TEST_UID 0xfffffffdU

/* 2^64 divided by the golden ratio. Multiplying by it spreads neighbouring keys evenly. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PINNED_SIZE(type, size) _Static_assert(sizeof(type) == (size), "bump MSRGATE_LAYOUT")

enum operation {
    OP_READ,
    OP_WRITE,
};

/* What is known of an access that was refused before all of it had been found out. */
enum known_field {
    KNOWN_MSR = 1,
    KNOWN_VALUE = 2,
};

/* Up to REASON_BOUND, a later reason is a nearer miss, and the nearest one is reported. */
enum reason {
    REASON_ALLOWED,
    REASON_UNLISTED,
    REASON_READ_ONLY,
    REASON_NEEDS_RUN,    /* the value cannot be checked in this process's memory */
    REASON_KEEP_UNKNOWN, /* the register could not be read when the policy was applied */
    REASON_BITS,         /* verdict.bits are protected, and are not zero or not as kept */
    REASON_MISSING_BITS, /* verdict.bits must be set */
    REASON_BOUND,        /* the field verdict.bits is outside verdict.min..max */
    REASON_UNCHECKABLE,  /* readv, io_uring, a 32-bit call, several values, another ioctl */
    REASON_BUSY,         /* counters verdict.bits are in use by verdict.owner */
    REASON_KERNEL_BUSY,  /* counters verdict.bits are in use by the kernel's perf */
    REASON_LOCKED_OUT,
    REASON_TAKEN_OVER, /* only in the log: perf took or disturbed the counters verdict.bits */
    /* Only in the log: two causes of REASON_NEEDS_RUN. */
    REASON_UNKNOWN_DRIVER, /* see drivers.h */
    REASON_UNREADABLE,     /* the value's page was absent, or the mappings were locked */
    REASON_OTHER_CGROUP, /* it is granted, but only in a control group that the opener was not in */
};

struct verdict {
    __u64 bits;
    __u64 min;
    __u64 max;
    __u8 reason;
    __u8 by_watchdog; /* the NMI watchdog is the cause of REASON_KERNEL_BUSY or _TAKEN_OVER */
    /* For REASON_BUSY: who owns the first of the counters. */
    __u16 owner_job; /* the number of their job, or 0 */
    __u32 owner;     /* their uid */
};

/* How a register bears on the performance counters. Counters are numbered as in the global
 * control register: general ones from 0, fixed ones from FIRST_FIXED_COUNTER. */
enum role {
    ROLE_NONE,
    ROLE_SELECT,   /* programs one general counter; bit 22 enables it */
    ROLE_COUNT,    /* holds one counter's value, under any alias */
    ROLE_FIXED,    /* four bits for each fixed counter */
    ROLE_GLOBAL,   /* one enable bit for each counter */
    ROLE_FILTER,   /* refines events, as offcore response does; `counter` numbers the filter */
    ROLE_OVERFLOW, /* one bit for each counter, which clears its overflow flag */
    /* The rest are of the uncore's boxes, and `counter` numbers the box within its unit. */
    ROLE_BOX_PART, /* a filter or a status */
    ROLE_BOX_COUNT,
    ROLE_BOX_CONTROL,      /* bit 0 clears the box's selects */
    ROLE_BOX_CONTROL_8,    /* bit 8 does */
    ROLE_BOX_SELECT,       /* bit 22 starts the counter */
    ROLE_BOX_SELECT_31,    /* bit 31 does */
    ROLE_BOX_SELECT_ANY,   /* any event does */
    ROLE_FREEZE_31,        /* a global control: bit 31 freezes every box, and bit 29 thaws them */
    ROLE_FREEZE_63,        /* bits 63 and 61 do */
    ROLE_FREEZE_0,         /* they are frozen while bit 0 is set */
    ROLE_FREEZE_UNLESS_29, /* or while bit 29 is clear */
    ROLE_FREEZE_UNSEEN,    /* any of the four, under a rule that does not look at the value */
};

INLINE int role_is_of_box(__u32 role)
{
    return role >= ROLE_BOX_PART;
}

/* What has one owner among the CPUs that share it. In a set of counters, a unit is one counter. */
enum uncore_unit {
    UNIT_CACHE, /* Intel's cache boxes and home agents */
    UNIT_UBOX,  /* with the clock, and a client's arbiter */
    UNIT_PCU,
    UNIT_FABRIC,
    UNIT_UMC,
    UNIT_FREEZE, /* owned by whoever has frozen the first three */
    UNIT_L3,     /* from here on, it is the CPUs of one L3 cache that share it */
    UNIT_RDT,
    UNITS,
};

#define FIRST_UNIT_COUNTER 16
#define UNIT_BIT(unit) (1ULL << FIRST_UNIT_COUNTER << (unit))
#define ALL_UNITS (UNIT_BIT(UNITS) - UNIT_BIT(0))
#define MAX_BOXES 144
#define COUNTERS_PER_BOX 4

#define GENERAL_COUNTERS 16
#define FIXED_COUNTERS 8
#define FIRST_FIXED_COUNTER 32
#define COUNTER_FILTERS 4

/* The policy in force is one array of cells: a header, a hash table of rules, and the cells that
 * those point to. It is never changed, only replaced. */

struct policy_header {
    __u64 seed;
    __u32 generation;
    __u32 rule_slots; /* the table is cells 1 to rule_slots */
    __u32 bindings_at;
    __u32 binding_count;
    __u32 cpu_count;
    __u32 monitor_count; /* with the flags below */
};

/* They share a word with the count, so that an access with none of them to serve tests only once.
 */
#define AUDIT_WRITES (1U << 30)
#define GRANTS_SELF_TEST (1U << 29)

/* Cell 0. */
struct first_cell {
    struct policy_header header;
    __u32 exemptions_at;
    __u32 exemption_count;
};

enum rule_flag {
    RULE_ANY_VALUE = 1,    /* a write needs no look at its value */
    RULE_ZERO_MATTERS = 2, /* a value that fell to zero after the check could do harm */
    RULE_WRITABLE = 4,
    RULE_MASK_ONLY = 8, /* writable, with no kept bits, no must_set and no bounds */
};

struct rule_cell {
    __u64 key; /* ruleset << 32 | register; rulesets start at 1, so 0 is an empty slot */
    __u64 write;
    __u64 must_set;
    __u32 kept_at; /* 0: bits outside `write` must be zero */
    __u32 bounds_at;
    __u8 bound_count;
    __u8 flags;
    __u8 role;
    __u8 counter;
    __u8 unit;
    __u8 index_in_box;
    __u16 reserved;
};

/* The field is (value & mask) >> shift. */
struct bound {
    __u64 mask;
    __u64 min;
    __u64 max;
    __u64 shift;
};

enum subject_kind {
    SUBJECT_USER,
    SUBJECT_GROUP,
    SUBJECT_CGROUP, /* whoever is in the grant's control group */
};

/* Gives one ruleset to a subject, on the CPUs of a bitmap. Bindings are sorted by the length of
 * their control group's path, so the innermost group comes first, and those without one last. */
struct binding_cell {
    __u32 kind;
    __u32 id;
    __u32 ruleset;
    __u32 cpus_at;
    __u32 cgroup_at;     /* the path, with its closing slash, runs on through the next cells */
    __u16 cgroup_length; /* 0: the binding holds in every control group */
    __u16 job;           /* the number of the job, if it has one */
    __u32 since;         /* a job holds for descriptors that were opened from this generation on */
};

#define CPUS_PER_CELL 256
#define KEPT_PER_CELL 4

/* What a register held on each CPU when the policy was applied, for rules with `others: keep`. */
struct kept_cell {
    __u64 value[KEPT_PER_CELL];
    __u64 known; /* one bit for each value */
};

union cell {
    struct kept_cell kept;
    struct policy_header header;
    struct first_cell first;
    struct rule_cell rule;
    struct bound bound;
    struct binding_cell binding;
    __u32 exempt_uid;
    __u64 cpus[CPUS_PER_CELL / 64];
};
PINNED_SIZE(union cell, 40);

/* Monitors see an access as three words. The first holds these fields. */
#define EVENT_MSR_SHIFT 0      /* 32 bits */
#define EVENT_CPU_SHIFT 32     /* 16 bits */
#define EVENT_OP_SHIFT 48      /* 1 bit: enum operation */
#define EVENT_REFUSED_SHIFT 49 /* 1 bit */
#define EVENT_VALUED_SHIFT 50  /* 1 bit: a write whose value could be read */

struct match {
    __u64 value; /* has no bit outside mask */
    __u64 mask;
};

enum action {
    ACTION_LOG,
    ACTION_SIGNAL,
    ACTION_LOCKOUT,
};

struct monitor_unit {
    struct match access;
    struct match value;
    struct match user;
    __u64 within_ns; /* 0: no window */
    __u32 id;        /* stays the same across `apply` while the definition does; 0: unused */
    __u32 threshold;
    __u8 after; /* the arming unit's index plus one; 0: always armed */
    __u8 action;
    __u8 signal;
    __u8 disabled;
    __u32 tally; /* its index in user_record.tallies, which lasts as long as the id */
};

/* Two banks alternate with the policy's generation, so both change in one step. */
struct monitor_bank {
    struct monitor_unit units[MAX_MONITORS];
};
PINNED_SIZE(struct monitor_unit, 72);
