/* The steps of `msrgate selftest`, each with its verdict. */
#pragma once

#include "util/report.h"

#include <stddef.h>

struct json_object;

enum step_verdict {
    STEP_PASSED,
    STEP_FAILED,
    STEP_SKIPPED, /* it does not apply under this policy or on this CPU */
    STEP_BLOCKED, /* it applies, but something that can be changed stood in its way */
};

#define NO_CPU (~0U)

struct step {
    const char *name;
    unsigned cpu;
    enum step_verdict verdict;
    unsigned obstacles; /* a set of enum obstacle */
    char *detail;
    const char *unit; /* of the two figures below; NULL if nothing was measured */
    double measured, expected;
};

struct steps {
    struct step *list;
    size_t count;
};

/* Adds a step that has no verdict yet. The pointer lasts until the next call. */
struct step *step_begin(struct steps *steps, const char *name, unsigned cpu);
void step_end(struct step *step, enum step_verdict verdict, const char *format, ...) PRINTF_LIKE(3);
void steps_free(struct steps *steps);

/* Failed if any step failed. Otherwise blocked, if any step was blocked or none passed. Otherwise
 * passed. */
enum step_verdict steps_verdict(const struct steps *steps);
void steps_print(const struct steps *steps);
/* Adds "verdict" and "steps". */
void json_add_steps(struct json_object *object, const struct steps *steps);
