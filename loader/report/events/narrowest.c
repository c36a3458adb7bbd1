#include "report/events/narrowest.h"

#include "util/memory.h"

#include <inttypes.h>
#include <stdbool.h>
#include <sys/param.h>

struct plan_rule narrowest_masks(const struct event *events, size_t count)
{
    struct plan_rule rule = {.msr = events->entry.msr};

    for (const struct event *event = events; event < events + count; event++) {
        if (event->entry.operation != OP_WRITE)
            continue;
        rule.must_set = rule.writable ? rule.must_set & event->entry.value : event->entry.value;
        rule.write |= event->entry.value;
        rule.writable = true;
    }
    return rule;
}

/* Chooses the fields to bound: each one whose bounds refused a write, and one more that spans all
 * the varying bits if some of those lie outside them. */
static size_t choose_fields(const struct event *events, size_t count, uint64_t varying,
                            uint64_t fields[MAX_BOUNDS])
{
    uint64_t covered = 0;
    size_t chosen = 0;

    for (size_t i = 0; i < count && chosen < MAX_BOUNDS - 1; i++) {
        const struct verdict *verdict = &events[i].entry.verdict;

        if (verdict->reason == REASON_BOUND && verdict->bits & ~covered) {
            fields[chosen++] = verdict->bits;
            covered |= verdict->bits;
        }
    }
    if (varying & ~covered)
        fields[chosen++] =
            (UINT64_MAX >> __builtin_clzll(varying)) & (UINT64_MAX << __builtin_ctzll(varying));
    return chosen;
}

static void print_bounds(FILE *out, const struct plan_rule *rule, const struct event *events,
                         size_t count)
{
    uint64_t fields[MAX_BOUNDS];
    size_t field_count = choose_fields(events, count, rule->write & ~rule->must_set, fields);
    bool any = false;

    for (const uint64_t *field = fields; field < fields + field_count; field++) {
        const int low = __builtin_ctzll(*field), high = 63 - __builtin_clzll(*field);
        uint64_t min = UINT64_MAX, max = 0;

        for (size_t i = 0; i < count; i++) {
            uint64_t value = events[i].entry.value & *field;

            if (events[i].entry.operation != OP_WRITE)
                continue;
            min = MIN(min, value);
            max = MAX(max, value);
        }
        if (min == (rule->must_set & *field) && max == (rule->write & *field))
            continue; /* this bound would add nothing to the masks */
        fprintf(out, "%s{bits: %d-%d, min: 0x%" PRIx64 ", max: 0x%" PRIx64 "}",
                any ? ", " : ", bounds: [", low, high, min >> low, max >> low);
        any = true;
    }
    if (any)
        fputc(']', out);
}

char *narrowest_text(const struct plan_rule *rule, const struct event *events, size_t count)
{
    char *text;
    size_t size;
    FILE *out = xopen_memstream(&text, &size);

    fprintf(out, "{msr: 0x%" PRIx32, rule->msr);
    if (rule->writable)
        fprintf(out, ", write: 0x%" PRIx64, rule->write);
    if (rule->must_set)
        fprintf(out, ", set: 0x%" PRIx64, rule->must_set);
    if (rule->writable)
        print_bounds(out, rule, events, count);
    fputc('}', out);
    fclose(out);
    return text;
}
