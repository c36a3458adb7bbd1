/* A plan is a policy and the temporary grants, compiled for one machine. It never changes: draft.h
 * builds one, and derive.h makes a new one from an old one.
 *
 * A grant says who was given access, and where that was written. Its rules form one or more
 * rulesets, and a binding puts a ruleset in force for the grant on some of its CPUs.
 *
 * The arrays are stored as they are, so their elements are part of PLAN_LAYOUT. Spare
 * bytes are stored as zero, so a field can be added there if zero means what it meant before. */
#pragma once

#include "bpf/abi.h"
#include "util/cpuset.h"
#include "util/identity.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The id of an account that only another machine has, in a plan that was compiled with --cpu or
 * --host. */
#define UNKNOWN_ACCOUNT 0xfffffffeU
/* Beside enum subject_kind, in the plans of resolve_offers. */
#define SITE_PROFILE 0xff

struct plan_grant {
    struct cpuset
        cpus; /* as asked for; see the bindings for those that this machine has, and --read-cpus */
    uint32_t kind; /* enum subject_kind */
    uint32_t id;
    uint32_t name;            /* in plan.text: the subject as the policy spells it, or "" */
    uint32_t file;            /* in plan.text; "" if the grant is from no file */
    uint32_t line;            /* in that file, or 0 */
    char job[MAX_JOB_ID + 8]; /* the id of a temporary grant; empty for the policy's own */
    bool reserve;             /* perf is kept off these CPUs */
    uint8_t spare[29];
    uint16_t job_number;           /* of a temporary grant with a control group; otherwise 0 */
    uint32_t since;                /* the generation that brought such a grant */
    char cgroup[CGROUP_PATH_SIZE]; /* "" if the grant holds in every control group */
};

struct plan_rule {
    uint64_t write; /* 0 with writable set: only zero, or only the kept value */
    uint64_t must_set;
    uint32_t msr;
    uint32_t first_bound; /* in plan.bounds */
    uint32_t origin;      /* in plan.text: "profile monitor", or a file's name */
    uint32_t line;        /* in that file; 0 for a profile */
    uint8_t writable;
    uint8_t keep; /* bits outside `write` stay as they were, rather than zero */
    uint8_t bound_count;
    uint8_t role; /* enum role */
    uint8_t counter;
    uint8_t sharing;   /* enum sharing: which other CPUs a write affects */
    uint8_t cpu_range; /* a profile allows writing it within a range that the CPU reports */
    /* For a role of the uncore. */
    uint8_t unit : 3; /* enum uncore_unit */
    uint8_t index_in_box : 2;
    uint8_t if_present : 1; /* a profile has the rule only because the machine has so many boxes */
    uint8_t in_table : 1;   /* or because its discovery table lists the box */
    uint8_t reserved : 1;
};

/* A run of plan.rules, sorted by register, with no register twice. Grants with equal rules share
 * one, so it is the binding that says which grant a rule came from. */
struct plan_ruleset {
    uint32_t first_rule;
    uint32_t rule_count;
};

/* The bindings of one grant are neighbours, and come in the order of the grants. */
struct plan_binding {
    struct cpuset cpus;
    uint32_t grant;   /* in plan.grants */
    uint32_t ruleset; /* in plan.rulesets */
};

struct plan_monitor {
    struct monitor_unit unit; /* unit.after refers to plan.monitors; see also number_monitors */
    char name[71];
    uint8_t disabled_by_policy; /* unit.disabled differs after `monitor disable` or `enable` */
};

/* What a register held when a `keep` rule for it came into force. */
struct plan_kept {
    uint64_t value;
    uint32_t msr;
    uint32_t cpu;
};

/* Where a file of the policy mentions something. */
struct plan_mention {
    uint32_t name; /* in plan.text: the user or group as the policy spells it, or "" */
    uint32_t file; /* in plan.text */
    uint32_t line;
};

enum skip_reason {
    SKIPPED_BY_CONDITION, /* its `when` does not match this machine */
    SKIPPED_UNRESOLVED,   /* it is `optional`, and its user or group was not found */
};

/* A grant of the policy that gives nothing on this machine, and is not among plan.grants. */
struct plan_skipped {
    struct plan_mention mention;
    uint32_t kind;   /* enum subject_kind */
    uint32_t reason; /* enum skip_reason */
};

/* One of the site's own profiles. Grants have copies of its rules, so only `grant` needs it. */
struct plan_profile {
    struct plan_mention mention;     /* with the profile's name */
    uint32_t first_part, part_count; /* in plan.profile_parts */
    uint32_t first_rule, rule_count; /* in plan.profile_rules, sorted by register */
    uint32_t faulty;                 /* its rules have errors on this machine, so nobody gets it */
};

/* A profile that a site's profile includes. */
struct plan_profile_part {
    uint32_t name; /* in plan.text */
    uint32_t site; /* the index in plan.profiles, plus one; 0 for a built-in profile */
};

struct plan {
    const struct plan_grant *grants;
    const struct plan_binding *bindings;
    const struct plan_ruleset *rulesets;
    const struct plan_rule *rules;
    const struct bound *bounds;
    const uint32_t *exempt;              /* users whose own CAP_SYS_RAWIO is honoured */
    const struct plan_monitor *monitors; /* at most MAX_MONITORS, in the kernel's order */
    const struct plan_kept *kept;
    /* One for each exempt user and each monitor, or none if the plan is closed or of layout 2. */
    const struct plan_mention *exempt_mentions, *monitor_mentions;
    const struct plan_skipped *skipped;
    const struct plan_profile *profiles; /* sorted by name, without regard to letter case */
    const struct plan_profile_part *profile_parts;
    const struct plan_rule *profile_rules; /* their first_bound is in profile_bounds */
    const struct bound *profile_bounds;
    const char *text; /* strings, each with its NUL */
    size_t grant_count, binding_count, ruleset_count, rule_count, bound_count, exempt_count;
    size_t monitor_count, kept_count, exempt_mention_count, monitor_mention_count, skipped_count;
    size_t profile_count, profile_part_count, profile_rule_count, profile_bound_count, text_size;
    bool pause_watchdog; /* while a grant can program counters */
    bool audit_writes;   /* allowed writes are logged too */
    char cpu_id[64];     /* as given with --cpu; empty when CPUID decides */
    char source[1024];   /* the policy's path, or "--group G" */
};

/* Calls X(array, count) for each array of a plan. */
#define PLAN_ARRAYS(X)                         \
    X(grants, grant_count)                     \
    X(bindings, binding_count)                 \
    X(rulesets, ruleset_count)                 \
    X(rules, rule_count)                       \
    X(bounds, bound_count)                     \
    X(exempt, exempt_count)                    \
    X(monitors, monitor_count)                 \
    X(kept, kept_count)                        \
    X(exempt_mentions, exempt_mention_count)   \
    X(monitor_mentions, monitor_mention_count) \
    X(skipped, skipped_count)                  \
    X(profiles, profile_count)                 \
    X(profile_parts, profile_part_count)       \
    X(profile_rules, profile_rule_count)       \
    X(profile_bounds, profile_bound_count)     \
    X(text, text_size)

void plan_free(struct plan *plan);

/* The file that the plan in force was compiled from. NULL after `load --group`, and once closed. */
const char *plan_policy_path(const struct plan *plan);
const struct plan_grant *grant_of(const struct plan *plan, const struct plan_binding *binding);
/* The binding's rule for a register, or NULL. */
const struct plan_rule *plan_find_rule(const struct plan *plan, const struct plan_binding *binding,
                                       uint32_t msr);
/* One of the site's profiles, in any letter case, or NULL. */
const struct plan_profile *plan_find_profile(const struct plan *plan, const char *name);
/* The name of the site's profile in which the rule is written, or NULL. */
const char *plan_site_profile_of(const struct plan *plan, const struct plan_rule *rule);
/* The same, or else the name of the built-in profile that the rule is from, or else "". */
const char *rule_profile(const struct plan *plan, const struct plan_rule *rule);
bool plan_exempts(const struct plan *plan, uint32_t uid);
/* Whether `grant` made it. A `load` that was killed may have left its self-test's job behind. */
bool is_users_job(const struct plan_grant *grant);
bool plan_has_job(const struct plan *plan, const char *job);
bool plan_names_cgroups(const struct plan *plan);
/* Whether the grant is to this user or group, in whichever control group. */
bool grant_names(const struct plan_grant *grant, const struct identity *who);
/* Whether it is, but for a control group that they are not in. */
bool grant_is_elsewhere(const struct plan_grant *grant, const struct identity *who);
/* Whether the binding grants anything to this identity on this CPU. */
bool binding_applies(const struct plan *plan, const struct plan_binding *binding,
                     const struct identity *who, unsigned cpu);
bool any_binding_applies(const struct plan *plan, const struct identity *who, unsigned cpu);
