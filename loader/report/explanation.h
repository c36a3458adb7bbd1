/* What the gate would say to one access, and why. */
#pragma once

#include "compile/image.h"
#include "report/inspection.h"

enum outcome {
    OUTCOME_REFUSED,
    OUTCOME_ALLOWED,
    OUTCOME_CONDITIONAL, /* allowed if the register's kept bits equal the value's */
    OUTCOME_ROOT,
    OUTCOME_EXEMPT,
};

struct explanation {
    struct question question;
    enum outcome outcome;
    struct answer answer;
    struct cpuset listed_on; /* the CPUs on which the register is granted to the asker at all */
};

/* `present` is the register's value for `keep` rules to compare with, or NULL if it is unknown.
 * The result points into the plan. */
struct explanation explain_access(const struct plan *plan, const struct question *question,
                                  const uint64_t *present);
bool explanation_allows(const struct explanation *explanation);
void explanation_print(const struct inspection *inspection, const struct explanation *explanation);
void explanation_print_json(const struct inspection *inspection,
                            const struct explanation *explanation);
