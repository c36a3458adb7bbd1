/* A site's policy as written: checked for form, not yet resolved for a CPU. */
#pragma once

#include "policy/source.h"
#include "util/account.h"
#include "util/cpuset.h"

#include <stdbool.h>

#define DEFAULT_POLICY_PATH "/etc/msrgate/policy.yaml"
#define MAX_GRANTS 2048
#define MAX_EXEMPT 256
#define MAX_MONITOR_NAME 64
#define MAX_SITE_PROFILES 1024
#define MAX_PROFILE_NAME 64
#define MAX_PROFILE_DEPTH 8
#define MAX_POLICY_RULES (1U << 19) /* of all grants, with their allowlists and site profiles */

/* A register as the file spells it. */
struct register_ref {
    char *name; /* NULL when given by number */
    uint32_t msr;
};

enum limit_unit {
    LIMIT_ABSENT,
    LIMIT_PLAIN,
    LIMIT_MILLIWATT,
    LIMIT_KILOHERTZ,
};

struct limit {
    enum limit_unit unit;
    uint64_t amount;
};

struct policy_bound {
    unsigned line;
    unsigned low_bit, high_bit;
    struct limit min, max;
};

struct policy_rule {
    unsigned line;
    struct register_ref reg;
    bool writable; /* `write: 0` is writable: it allows zero alone */
    bool keep;
    bool unsafe;
    uint64_t write;
    uint64_t must_set; /* the key `set`; lies within `write` */
    struct policy_bound *bounds;
    size_t bound_count; /* at most MAX_BOUNDS */
};

/* Here and below, `file` is one of policy.files. */
struct policy_name {
    const char *file;
    unsigned line;
    char *name;
};

struct policy_names {
    struct policy_name *items;
    size_t count;
};

/* Globs, of which one in each list must match. An empty list matches every machine. */
struct when {
    struct policy_names cpus, hosts;
};

/* One of the site's own profiles. */
struct policy_profile {
    const char *file;
    unsigned line;
    char *name;
    struct when when; /* elsewhere the profile is empty */
    struct policy_name *profiles;
    size_t profile_count;
    struct policy_rule *rules;
    size_t rule_count;
};

struct policy_grant {
    const char *file;
    unsigned line;
    enum subject_kind kind;
    char *subject; /* a name or a number; looked up when resolved. For SUBJECT_CGROUP, its path */
    char cgroup[CGROUP_PATH_SIZE]; /* "" if the grant holds in every control group */
    bool optional;                 /* the subject need not exist */
    struct when when;
    struct cpuset cpus;
    bool reserve; /* keep perf off these CPUs */
    bool unsafe;  /* covers the allowlist alone */
    struct policy_name *profiles;
    size_t profile_count;
    struct policy_rule *rules;
    size_t rule_count;
    char *allowlist_path;
    struct policy_rule *allowlist; /* their lines are those of allowlist_path */
    size_t allowlist_count;
};

/* By enum action; ends with NULL. */
extern const char *const action_words[];

/* One key of a monitor's `match`. It was left out if the mask is 0. */
struct policy_match {
    uint64_t value; /* has no bit outside the mask */
    uint64_t mask;
};

struct policy_monitor {
    const char *file;
    unsigned line;
    char name[MAX_MONITOR_NAME + 1];
    struct policy_match write, refused; /* the keys `op` and `verdict`, as one bit each */
    struct policy_match cpu, msr, user, value;
    bool needs_value;    /* `value` is given, even if its mask is 0 */
    char *register_name; /* if not NULL, it takes the place of `msr` */
    char *user_name;     /* if not NULL, it takes the place of `user` */
    uint64_t within_ns;  /* 0: no window */
    uint32_t threshold;
    struct policy_name after_name; /* the key `after`; its name is NULL if it was left out */
    uint8_t after;  /* the index of the monitor that arms it, plus one; 0: always armed */
    uint8_t action; /* an index in action_words */
    uint8_t signal;
    bool enabled;
};

struct policy {
    char *path;
    char **files; /* that were read, in order */
    size_t file_count;
    bool audit_writes;               /* log allowed writes too */
    bool pause_watchdog;             /* while any grant can program counters */
    bool borrows_profiles;           /* see policy_borrow_profiles */
    struct policy_profile *profiles; /* sorted by name, without regard to letter case */
    size_t profile_count;
    struct policy_grant *grants;
    size_t grant_count;
    struct policy_monitor *monitors;
    size_t monitor_count;
    struct policy_name *exempt;
    size_t exempt_count;
};

/* Reads the file and its drop-ins. A NULL path is the default. Reports every fault with file and
 * line, then returns BAD_INPUT. */
int policy_read(const char *path, enum trust trust, struct policy *policy);
/* The same for a file's content, without drop-ins and without opening the allowlists that it names.
 * After a fault, *policy holds what could be read and must be freed. */
int policy_parse(const char *path, const char *data, size_t size, struct policy *policy);
/* What `--group G` stands for: these profiles for that group, and `watchdog: pause`. `profiles` has
 * commas between the names; NULL means `monitor`. Reports a list that is too long. */
int policy_for_group(const char *group, const char *profiles, struct policy *policy);
/* Gives a policy from policy_for_group the site's profiles from a file, and nothing else of it. */
int policy_borrow_profiles(const char *path, enum trust trust, struct policy *policy);
void policy_free(struct policy *policy);
