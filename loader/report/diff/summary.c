#include "report/diff/summary.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <stdbool.h>
#include <string.h>

#define HOLDS 'a' /* sorts first, so that what holds on every model leads */
#define HOLDS_NOT 'b'

struct remark {
    char *subjects;
    char *text;
    size_t model;
    char *models; /* HOLDS or HOLDS_NOT for each model, once merge_models has run */
};

void summary_add_model(struct summary *summary, const char *model)
{
    *APPEND(summary->models, summary->model_count) = xstrdup(model);
}

void summary_add(struct summary *summary, const char *subject, const char *text)
{
    *APPEND(summary->remarks, summary->remark_count) =
        (struct remark){xstrdup(subject), xstrdup(text), summary->model_count - 1, NULL};
}

static void remark_free(struct remark *remark)
{
    free(remark->subjects);
    free(remark->text);
    free(remark->models);
}

static int by_subject_and_text(const void *left, const void *right)
{
    const struct remark *a = left, *b = right;

    return strverscmp(a->subjects, b->subjects) ?: strcmp(a->text, b->text);
}

static int by_models_and_text(const void *left, const void *right)
{
    const struct remark *a = left, *b = right;

    return strcmp(a->models, b->models) ?: strcmp(a->text, b->text);
}

static int by_models_text_and_subject(const void *left, const void *right)
{
    return by_models_and_text(left, right) ?: by_subject_and_text(left, right);
}

static int by_models_subject_and_text(const void *left, const void *right)
{
    const struct remark *a = left, *b = right;

    return strcmp(a->models, b->models) ?: by_subject_and_text(a, b);
}

static void merge_models(struct summary *summary)
{
    struct remark *remarks = summary->remarks;
    size_t count = 0;

    qsort(remarks, summary->remark_count, sizeof(*remarks), by_subject_and_text);
    for (size_t i = 0; i < summary->remark_count; i++) {
        struct remark remark = remarks[i];

        if (count && by_subject_and_text(&remarks[count - 1], &remark) == 0) {
            remark_free(&remark);
        } else {
            remark.models =
                memset(xcalloc(summary->model_count + 1, 1), HOLDS_NOT, summary->model_count);
            remarks[count++] = remark;
        }
        remarks[count - 1].models[remark.model] = HOLDS;
    }
    summary->remark_count = count;
}

/* Returns the first remark, with the subjects of all. */
static struct remark join_subjects(struct remark *remarks, size_t count)
{
    char *subjects = NULL;
    size_t size;
    FILE *stream = xopen_memstream(&subjects, &size);

    fputs(remarks[0].subjects, stream);
    for (size_t i = 1; i < count; i++) {
        fprintf(stream, ", %s", remarks[i].subjects);
        remark_free(&remarks[i]);
    }
    fclose(stream);
    free(remarks[0].subjects);
    remarks[0].subjects = subjects;
    return remarks[0];
}

static void merge_subjects(struct summary *summary)
{
    struct remark *remarks = summary->remarks;
    size_t count = 0;

    qsort(remarks, summary->remark_count, sizeof(*remarks), by_models_text_and_subject);
    for (size_t first = 0, end = 0; first < summary->remark_count; first = end) {
        while (end < summary->remark_count && !by_models_and_text(&remarks[first], &remarks[end]))
            end++;
        remarks[count++] = join_subjects(&remarks[first], end - first);
    }
    summary->remark_count = count;
}

/* Names the models, or in a long list the others if they are fewer. */
static void print_models(const struct summary *summary, const char *models)
{
    AUTO_FREE char *holding = NULL, *others = NULL;
    size_t other_count = 0;

    for (size_t i = 0; i < summary->model_count; i++) {
        xappend(models[i] == HOLDS ? &holding : &others, ", ", "%s", summary->models[i]);
        other_count += models[i] != HOLDS;
    }
    if (!other_count)
        puts("On every model:");
    else if (other_count + 2 < summary->model_count - other_count)
        printf("On every model but %s:\n", others);
    else
        printf("On %s:\n", holding);
}

static void print_indented(int indent, const char *text)
{
    for (int more = 0; *text; more = 2) {
        int length = (int)strcspn(text, "\n");

        printf("%*s%.*s\n", indent + more, "", length, text);
        text += length + (text[length] != '\0');
    }
}

void summary_print(struct summary *summary)
{
    const int indent = summary->model_count > 1 ? 2 : 0;

    if (!summary->remarks)
        return;
    merge_models(summary);
    merge_subjects(summary);
    qsort(summary->remarks, summary->remark_count, sizeof(struct remark),
          by_models_subject_and_text);
    for (size_t i = 0; i < summary->remark_count; i++) {
        const struct remark *remark = &summary->remarks[i];
        bool new_models = !i || strcmp(remark[-1].models, remark->models) != 0;

        if (new_models && indent)
            print_models(summary, remark->models);
        if (new_models || strcmp(remark[-1].subjects, remark->subjects) != 0)
            print_indented(indent, remark->subjects);
        print_indented(*remark->subjects ? indent + 2 : indent, remark->text);
    }
}

void summary_free(struct summary *summary)
{
    for (size_t i = 0; i < summary->remark_count; i++)
        remark_free(&summary->remarks[i]);
    for (size_t i = 0; i < summary->model_count; i++)
        free(summary->models[i]);
    free(summary->remarks);
    free(summary->models);
}
