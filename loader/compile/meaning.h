/* What a plan's policy means, in one canonical form: who may do what on which CPUs. The order of
 * the grants, their division into grants, profiles and files, and rules that another rule makes
 * redundant leave no trace in it. Nor does the state of a running gate: temporary grants, kept
 * values, and monitors that were switched by hand. */
#pragma once

#include "compile/allowance.h"

/* What tells one user or group from another. */
enum account_key {
    ACCOUNTS_BY_ID,   /* as the gate does */
    ACCOUNTS_BY_NAME, /* as the policy spells them, which holds across machines */
};

/* A user or a group, a control group, or the one inside the other. */
struct who {
    uint32_t kind;      /* enum subject_kind */
    uint32_t id;        /* 0 if it goes by its name */
    bool by_name;       /* under ACCOUNTS_BY_NAME, unless the policy gives a number */
    const char *name;   /* as the policy spells it somewhere, or "" */
    const char *cgroup; /* "" for every one */
};

/* An allowance, on those CPUs where no other permit of its subject covers it. */
struct permit {
    const struct allowance *allowance;
    uint32_t cpus; /* in meaning.cpusets */
};

struct subject {
    struct who who;
    uint32_t opens; /* in meaning.cpusets: where it may open the device, even with no rule */
    struct permit *permits; /* in allowance_order, none twice */
    size_t permit_count;
    const struct plan_binding **bindings; /* those that it was made from */
    size_t binding_count;
};

struct monitor_meaning {
    const char *name;
    const char *after;        /* "" if it is always armed */
    struct monitor_unit unit; /* with no id, tally or `after`; `disabled` as the policy says */
    struct who user;          /* if it goes by name, unit.user has no value */
    const struct plan_monitor *source;
};

/* The policy's switches. */
enum setting {
    SETTING_PAUSE_WATCHDOG,
    SETTING_AUDIT_WRITES,
    SETTINGS,
};

/* It points into the plan, which must outlive it. */
struct meaning {
    const struct plan *plan;
    enum cpu_ranges ranges;
    struct subject *subjects;         /* in who_order */
    struct monitor_meaning *monitors; /* in monitor_order, which is by name */
    struct who *exempt;               /* in who_order, none twice */
    size_t subject_count, monitor_count, exempt_count;
    struct cpuset_pool cpusets;
    struct cpuset reserved;
    bool settings[SETTINGS];
    struct allowance *allowances; /* one for each of the plan's rules */
    size_t allowance_count;
};

struct meaning meaning_of(const struct plan *plan, enum account_key key, enum cpu_ranges ranges);
void meaning_free(struct meaning *meaning);
/* For structures that begin with a struct who. */
int who_order(const void *left, const void *right);
int monitor_order(const void *left, const void *right);

/* A hash of the meaning, with ACCOUNTS_BY_NAME and RANGES_AS_WRITTEN. It is for noticing a node
 * that differs by accident, and is no defence against a forgery. */
uint64_t plan_digest(const struct plan *plan);
