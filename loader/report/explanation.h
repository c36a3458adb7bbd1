/* What the gate would say to one access, and why. */
#pragma once

#include "compile/image.h"
#include "report/caller.h"

enum outcome {
    OUTCOME_REFUSED,
    OUTCOME_ALLOWED,
    OUTCOME_CONDITIONAL, /* allowed if the register's kept bits equal the value's */
    OUTCOME_ROOT,
    OUTCOME_EXEMPT,
    OUTCOME_NO_ENTRY,  /* the caller cannot open the device, for the reason in `open_error` */
    OUTCOME_NO_WRITES, /* the driver takes no write, because of `obstacle` */
};

struct explanation {
    struct question question;
    enum outcome outcome;
    struct answer answer;
    struct cpuset listed_on; /* the CPUs on which the register is granted to the asker at all */
    const struct plan_binding *elsewhere; /* for REASON_OTHER_CGROUP, or NULL */
    int open_error;
    unsigned obstacle;
    const char *note; /* what the answer leaves out, or NULL */
};

/* `present` is the register's value for `keep` rules to compare with, or NULL if it is unknown.
 * The result points into the plan. */
struct explanation explain_access(const struct plan *plan, const struct question *question,
                                  const uint64_t *present);
/* The same for this process, as the running gate answers. Reports a failure. */
int explain_to_caller(const struct caller *caller, const struct question *question,
                      struct explanation *explanation);
/* The CPU that a caller means who names none: the first on which they have the register. */
unsigned likeliest_cpu(const struct caller *caller, uint32_t msr);
bool explanation_allows(const struct explanation *explanation);
void explanation_print(const struct inspection *inspection, const struct explanation *explanation);
void explanation_print_json(const struct inspection *inspection,
                            const struct explanation *explanation);
