/* A plan is a policy resolved for one machine: numbers only, ready to publish. Its arrays are
 * stored under /run as they are, so their element sizes are part of MSRGATE_LAYOUT. */
#pragma once

#include "bpf/abi.h"
#include "util/cpuset.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RUN_DIRECTORY "/run/msrgate"
/* The plan in force, without the kept values, for commands that run unprivileged. */
#define LIVE_PLAN_PATH RUN_DIRECTORY "/live"
#define MAX_RULES_PER_REGISTER 256 /* in one grant */
#define MAX_JOB_ID 64
#define MAX_MONITOR_NAME 64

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
    uint8_t sharing; /* enum sharing: the other CPUs that a write bears on */
    uint8_t reserved[2];
};

/* A run of plan.rules, sorted by register, with no register twice. */
struct plan_ruleset {
    uint32_t first_rule;
    uint32_t rule_count;
};

struct plan_binding {
    struct cpuset cpus;
    uint32_t kind; /* enum subject_kind */
    uint32_t id;
    uint32_t ruleset;         /* in plan.rulesets; unused for SUBJECT_EXEMPT */
    uint32_t line;            /* of the grant in the policy file; 0 if there is none */
    char job[MAX_JOB_ID + 8]; /* the id of a temporary grant; empty for the policy's own */
};

struct plan_monitor {
    struct monitor_unit unit; /* unit.after counts in plan.monitors; the gate sets unit.id */
    char name[MAX_MONITOR_NAME + 7];
    uint8_t disabled_by_policy; /* set by the gate; unit.disabled also follows `monitor disable` */
};

struct plan_kept {
    uint64_t value;
    uint32_t msr;
    uint32_t cpu;
};

struct plan {
    struct plan_rule *rules;
    struct bound *bounds;
    struct plan_ruleset *rulesets;
    struct plan_binding *bindings;
    struct plan_monitor *monitors; /* at most MAX_MONITORS; the position is the unit's index */
    struct plan_kept *kept;
    char *text;
    size_t rule_count, bound_count, ruleset_count, binding_count, monitor_count, kept_count;
    size_t text_size;
    char cpu_id[64];   /* as given with --cpu; empty when CPUID decides */
    char source[1024]; /* the policy's path, or "--group G" */
};

void plan_free(struct plan *plan);
/* Returns the offset of the text in plan.text, adding it if it is new. */
uint32_t plan_add_text(struct plan *plan, const char *text);
/* Returns the value for plan_rule.first_bound. */
uint32_t plan_add_bounds(struct plan *plan, const struct bound *bounds, size_t count);
/* Gives a subject these rules on binding->cpus. They may come in any order and name a register
 * more than once; equal sets of rules are stored once. Fills in the ruleset itself. */
int plan_bind(struct plan *plan, const struct plan_binding *binding, const struct plan_rule *rules,
              size_t count);
void plan_add_exempt(struct plan *plan, uint32_t uid);
bool plan_exempts(const struct plan *plan, uint32_t uid);
/* Copies one of another plan's bindings with its rules. */
int plan_copy_binding(struct plan *plan, const struct plan *from,
                      const struct plan_binding *binding);
/* Drops a temporary grant, and rules that nothing else uses. */
int plan_remove_job(struct plan *plan, const char *job);
/* The binding's rule for a register, or NULL. */
const struct plan_rule *plan_find_rule(const struct plan *plan, const struct plan_binding *binding,
                                       uint32_t msr);
/* Reads the registers of `keep` rules on these CPUs, where plan.kept has no value yet. A register
 * that cannot be read stays unknown, and writes to it are refused. */
void plan_read_kept(struct plan *plan, const struct cpuset *cpus);
void plan_forget_kept(struct plan *plan, const struct cpuset *cpus);

int plan_save(const struct plan *plan, const char *path, unsigned mode);
/* -ENOENT in silence if there is no such file; other failures are reported. */
int plan_load(const char *path, struct plan *plan);
