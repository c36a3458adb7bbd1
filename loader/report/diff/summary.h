/* The text of `diff`: remarks about subjects on models, of which equal ones are printed once. */
#pragma once

#include <stddef.h>

/* Start with {0}. */
struct summary {
    char **models;
    struct remark *remarks;
    size_t model_count, remark_count;
};

/* The remarks that follow are about this model. */
void summary_add_model(struct summary *summary, const char *model);
/* `subject` is "" for the policy as a whole. The text may have several lines. Both are printable.
 */
void summary_add(struct summary *summary, const char *subject, const char *text);
/* Merges the remarks as it goes, so call it once. */
void summary_print(struct summary *summary);
void summary_free(struct summary *summary);
