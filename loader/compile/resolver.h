/* What the steps of resolving one policy share. */
#pragma once

#include "compile/draft.h"
#include "cpu/machine.h"
#include "policy/when.h"

enum purpose {
    RESOLVE_TO_INSPECT, /* perhaps unprivileged or for another machine */
    RESOLVE_TO_EXPORT,  /* the same, but an unreadable bound stays, with its full range */
    RESOLVE_TO_ENFORCE, /* as root, with the msr driver loaded */
};

struct rule_list {
    struct plan_rule *rules;
    size_t count;
};

struct resolver {
    const struct machine *machine;
    enum purpose purpose;
    struct plan_draft *plan;
    struct expansion *expansions; /* one for each profile, filled on first use */
    uint64_t power_unit;          /* in 2^-15 mW; 0 until it is needed */
};

bool rule_list_has(const struct rule_list *list, uint32_t msr);
void rule_list_free(struct rule_list *list);
/* Whether the policy is being inspected for a machine that --cpu or --host describes. If so,
 * nothing that is read from this machine applies. */
bool for_another_machine(const struct resolver *resolver);
bool applies_here(const struct resolver *resolver, const struct when *when);
struct target target_of(const struct machine *machine);
