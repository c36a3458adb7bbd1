/* The linter's warnings about one list of rules. They are gathered first, so that a long list can
 * be summed up in a few lines. */
#pragma once

#include "compile/plan.h"
#include "cpu/machine.h"

struct doubt {
    uint32_t msr, line;
    char *cause;
};

struct doubts {
    struct doubt *items;
    size_t count;
};

/* Adds the linter's warning about the rule, if it has one. */
void doubts_consider(struct doubts *doubts, const struct machine *machine,
                     const struct plan_rule *rule);
/* `marked_part` says where the site would put `unsafe: true`: on the "rule" or the "grant". If
 * there are more than `most_singly` warnings, rules that have the same cause share a line. */
void doubts_report(const struct doubts *doubts, const struct machine *machine, const char *file,
                   const char *marked_part, size_t most_singly);
void doubts_free(struct doubts *doubts);
