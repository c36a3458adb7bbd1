#include "compile/doubts.h"

#include "compile/lint.h"
#include "cpu/describe.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

void doubts_consider(struct doubts *doubts, const struct machine *machine,
                     const struct plan_rule *rule)
{
    char *cause = describe_doubt(machine, rule);

    if (cause)
        *APPEND(doubts->items, doubts->count) = (struct doubt){rule->msr, rule->line, cause};
}

/* Marks the later warnings that have the same cause as this one, and counts them. */
static size_t cover_same_cause(const struct doubts *doubts, size_t first, bool *covered)
{
    size_t count = 0;

    for (size_t i = first + 1; i < doubts->count; i++) {
        if (!covered[i] && strcmp(doubts->items[i].cause, doubts->items[first].cause) == 0) {
            covered[i] = true;
            count++;
        }
    }
    return count;
}

void doubts_report(const struct doubts *doubts, const struct machine *machine, const char *file,
                   const char *marked_part, size_t most_singly)
{
    bool sum_up = doubts->count > most_singly && !warnings_are_errors();
    AUTO_FREE bool *covered = xcalloc(doubts->count + 1, sizeof(*covered));

    for (size_t i = 0; i < doubts->count; i++) {
        if (covered[i])
            continue;
        const struct doubt *doubt = &doubts->items[i];
        AUTO_FREE char *subject = describe_register(machine, doubt->msr);
        size_t others = sum_up ? cover_same_cause(doubts, i, covered) : 0;

        if (others)
            xappend(&subject, " ", "and %zu more ('msrgate check --strict' lists them)", others);
        warning_at(file, doubt->line, "%s: %s; if that is intended, mark the %s 'unsafe: true'",
                   subject, doubt->cause, marked_part);
    }
}

void doubts_free(struct doubts *doubts)
{
    for (size_t i = 0; i < doubts->count; i++)
        free(doubts->items[i].cause);
    free(doubts->items);
}
