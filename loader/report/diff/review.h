/* What `diff` and `apply` print: the differences on one or more machines, and apply's repairs. */
#pragma once

#include "compile/comparison.h"
#include "report/diff/summary.h"

struct review {
    bool changed;
    struct json_object *root; /* NULL for text */
    struct summary summary;
};

struct review review_start(bool json);
/* `label` names the machine in the text, if there are several. */
void review_add(struct review *review, const struct machine *machine, const char *label,
                const struct comparison *comparison);
/* Gives the JSON its list of repairs, which only `apply` has. */
void review_list_repairs(struct review *review);
/* After review_list_repairs and review_add. `what` is a fixed word for JSON. */
void review_add_repair(struct review *review, const char *what, const char *message);
void review_print(struct review *review);
void review_free(struct review *review);
