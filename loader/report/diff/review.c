#include "report/diff/review.h"

#include "report/diff/differences.h"
#include "util/json.h"

#include <stdio.h>

struct review review_start(bool json)
{
    struct review review = {.root = json ? json_object_new_object() : NULL};

    if (json) {
        json_add_bool(review.root, "changed", false);
        json_add_array(review.root, "differences");
    }
    return review;
}

void review_add(struct review *review, const struct machine *machine, const char *label,
                const struct comparison *comparison)
{
    review->changed |= comparison_differs(comparison);
    if (review->root) {
        struct json_object *array = json_object_object_get(review->root, "differences");

        json_add_difference(array, machine, &comparison->grants);
        json_add_difference(array, machine, &comparison->profiles);
    } else {
        summary_add_model(&review->summary, label);
        summarize_difference(&review->summary, machine, &comparison->grants);
        summarize_difference(&review->summary, machine, &comparison->profiles);
    }
}

void review_list_repairs(struct review *review)
{
    if (review->root)
        json_add_array(review->root, "repairs");
}

void review_add_repair(struct review *review, const char *what, const char *message)
{
    review->changed = true;
    if (review->root) {
        struct json_object *repair =
            json_append_object(json_object_object_get(review->root, "repairs"));

        json_add_text(repair, "what", what);
        json_add_text(repair, "message", message);
    } else {
        summary_add(&review->summary, "", message);
    }
}

void review_print(struct review *review)
{
    if (review->root) {
        json_add_bool(review->root, "changed", review->changed);
        json_print(json_object_get(review->root));
    } else if (review->changed) {
        summary_print(&review->summary);
    } else {
        puts("Nothing changes.");
    }
}

void review_free(struct review *review)
{
    json_object_put(review->root);
    summary_free(&review->summary);
}
