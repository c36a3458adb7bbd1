#include "tools/selftest/steps.h"

#include "report/obstacles.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <stdarg.h>

#define MAX_DETAIL 512

static const char *const verdict_words[] = {
    [STEP_PASSED] = "passed",
    [STEP_FAILED] = "failed",
    [STEP_SKIPPED] = "skipped",
    [STEP_BLOCKED] = "blocked",
};

struct step *step_begin(struct steps *steps, const char *name, unsigned cpu)
{
    struct step *step = APPEND(steps->list, steps->count);

    *step = (struct step){.name = name, .cpu = cpu, .verdict = STEP_FAILED};
    return step;
}

void step_end(struct step *step, enum step_verdict verdict, const char *format, ...)
{
    AUTO_FREE char *advice = obstacles_describe(step->obstacles);
    char detail[MAX_DETAIL];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    free(step->detail);
    step->detail = advice ? xasprintf("%s: %s", detail, advice) : xstrdup(detail);
    step->verdict = verdict;
}

void steps_free(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        free(steps->list[i].detail);
    free(steps->list);
}

static size_t count_with(const struct steps *steps, enum step_verdict verdict)
{
    size_t count = 0;

    for (size_t i = 0; i < steps->count; i++)
        count += steps->list[i].verdict == verdict;
    return count;
}

enum step_verdict steps_verdict(const struct steps *steps)
{
    if (count_with(steps, STEP_FAILED))
        return STEP_FAILED;
    return count_with(steps, STEP_BLOCKED) || !count_with(steps, STEP_PASSED) ? STEP_BLOCKED
                                                                              : STEP_PASSED;
}

void steps_print(const struct steps *steps)
{
    static const char *const conclusions[] = {
        [STEP_PASSED] = "msrgate works here, as far as it was tested.",
        [STEP_FAILED] = "Please attach the output of `msrgate selftest --json` to a bug report.",
        [STEP_BLOCKED] = "The test is incomplete, for the reasons above.",
    };

    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->list[i];
        AUTO_FREE char *detail = printable(step->detail);
        AUTO_FREE char *where = step->cpu == NO_CPU ? NULL : xasprintf("CPU %u: ", step->cpu);

        printf("%-8s %-18s %s%s\n", verdict_words[step->verdict], step->name, where ?: "", detail);
    }
    printf("\n%zu passed, %zu failed, %zu skipped, %zu blocked. %s\n",
           count_with(steps, STEP_PASSED), count_with(steps, STEP_FAILED),
           count_with(steps, STEP_SKIPPED), count_with(steps, STEP_BLOCKED),
           conclusions[steps_verdict(steps)]);
}

void json_add_steps(struct json_object *object, const struct steps *steps)
{
    json_add_text(object, "verdict", verdict_words[steps_verdict(steps)]);
    struct json_object *list = json_add_array(object, "steps");

    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->list[i];
        struct json_object *item = json_append_object(list);

        json_add_text(item, "name", step->name);
        json_add_text(item, "verdict", verdict_words[step->verdict]);
        if (step->cpu != NO_CPU)
            json_add_number(item, "cpu", step->cpu);
        json_add_text(item, "detail", step->detail);
        json_add_obstacles(item, step->obstacles);
        if (!step->unit)
            continue;
        json_add_text(item, "unit", step->unit);
        json_object_object_add(item, "measured", json_object_new_double(step->measured));
        if (step->expected > 0)
            json_object_object_add(item, "expected", json_object_new_double(step->expected));
    }
}
