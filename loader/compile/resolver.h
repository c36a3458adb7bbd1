/* What the steps of resolving one policy share. */
#pragma once

#include "cpu/machine.h"

struct rule_list {
    struct plan_rule *rules;
    size_t count;
};

/* Where in a policy something stands. Without a file, messages go out as plain notices. */
struct place {
    const char *file;
    unsigned line;
};

/* The least and the greatest value that a field has on some CPUs. */
struct reading {
    uint64_t lowest, highest;
};

/* Why a profile's rule lacks the range that it should have. */
struct gaps {
    bool range_unknown; /* until the policy is loaded */
    bool range_absent;
};

/* A profile on this machine. */
struct expansion {
    const struct profile *profile;
    struct rule_list *lists; /* one for each kind of CPU */
    struct gaps *gaps;       /* one for each entry of the profile */
};

struct resolver {
    const struct machine *machine;
    enum purpose purpose;
    struct plan *plan;
    struct expansion *expansions; /* one for each profile, filled on first use */
    uint64_t power_unit;          /* in 2^-15 mW; 0 until it is needed */
};

bool rule_list_has(const struct rule_list *list, uint32_t msr);
void rule_list_free(struct rule_list *list);
/* The policy is inspected for a machine that --cpu describes, of which this one says nothing. */
bool for_another_machine(const struct resolver *resolver);

/* Only when inspecting: the value cannot be read from here. */
#define KNOWN_AT_LOAD 1
/* 0, KNOWN_AT_LOAD or a negative errno. Silent. */
int read_field(const struct resolver *resolver, const struct cpuset *cpus, uint32_t msr,
               uint64_t mask, struct reading *reading);
/* Turns a bound as written into the numbers that the field holds, rounding inward. */
int convert_bound(struct resolver *resolver, const char *file, uint32_t msr,
                  const struct policy_bound *written, struct bound *bound);

/* Reports an unknown name and returns NULL. */
const struct profile *find_profile(const char *name, struct place place);
const struct expansion *expand_profile(struct resolver *resolver, const struct profile *profile);
/* Warns of what a grant with these rules of its own does not get from the profile. */
void report_gaps(const struct machine *machine, const struct expansion *expansion,
                 const struct rule_list *own, struct place place);
void expansion_free(const struct machine *machine, struct expansion *expansion);
/* Adds a grant's `registers` and allowlist, linted. They are the same on every kind of CPU. */
int resolve_own_rules(struct resolver *resolver, const char *file, const struct policy_grant *grant,
                      struct rule_list *list);
/* Reports an unknown name and returns NULL. */
const struct known_register *find_register(const char *name, struct place place);
