#include "tools/stat/output.h"

#include "report/obstacles.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>

/* Defaults that this user could never count are not worth a line. */
static bool is_shown(const struct total *total)
{
    return total->state != TOTAL_UNSUPPORTED && total->state != TOTAL_NO_COUNTERS &&
           total->state != TOTAL_NOT_GRANTED;
}

static char *with_commas(uint64_t number)
{
    if (number < 1000)
        return xasprintf("%" PRIu64, number);
    AUTO_FREE char *thousands = with_commas(number / 1000);
    return xasprintf("%s,%03" PRIu64, thousands, number % 1000);
}

static const struct total *find_partner(const struct session *session, const struct total *total,
                                        const char *name)
{
    AUTO_FREE char *wanted = xasprintf("%s%s", name, strchrnul(total->event.name, ':'));

    for (size_t i = 0; i < session->total_count; i++) {
        const struct total *other = &session->totals[i];

        if (strcasecmp(other->event.name, wanted) == 0 && other->state == TOTAL_COUNTED &&
            other->count && memcmp(&other->cpus, &total->cpus, sizeof(total->cpus)) == 0)
            return other;
    }
    return NULL;
}

static char *remark(const struct session *session, const struct total *total)
{
    static const struct {
        const char *name, *divisor, *words;
        double scale;
    } ratios[] = {
        {"instructions", "cycles", " per cycle", 1},
        {"branch-misses", "branches", "% of branches", 100},
        {"cache-misses", "cache-references", "% of references", 100},
        {"aperf", "mperf", " times the base frequency", 1},
    };

    if (total->state != TOTAL_COUNTED)
        return xasprintf("# CPU %u: %s", total->faulty_cpu, total_state_phrase(total->state));
    if (total->event.source.kind == EVENT_ENERGY && session->seconds > 0)
        return xasprintf("# %.2f W", total->joules / session->seconds);
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        const struct total *divisor = find_partner(session, total, ratios[i].divisor);

        if (divisor && find_partner(session, total, ratios[i].name) == total)
            return xasprintf("# %.2f%s",
                             ratios[i].scale * (double)total->count / (double)divisor->count,
                             ratios[i].words);
    }
    return xstrdup("");
}

static char *amount(const struct total *total)
{
    if (total->state != TOTAL_COUNTED)
        return xstrdup("<not counted>");
    if (total->event.source.kind == EVENT_ENERGY)
        return xasprintf("%.2f J", total->joules);
    return with_commas(total->count);
}

void session_print(const struct session *session, const struct cpuset *cpus, FILE *stream)
{
    AUTO_FREE char *all = cpuset_format(cpus);

    fprintf(stream, "\n Counts for everything that ran on CPUs %s:\n\n", all);
    for (size_t i = 0; i < session->total_count; i++) {
        const struct total *total = &session->totals[i];
        AUTO_FREE char *where = cpuset_format(&total->cpus);
        AUTO_FREE char *number = amount(total);
        AUTO_FREE char *comment = remark(session, total);

        if (!is_shown(total))
            continue;
        fprintf(stream, "%20s  %-*s%s", number, *comment ? 22 : 0, total->event.name, comment);
        if (total->state == TOTAL_COUNTED && strcmp(where, all) != 0)
            fprintf(stream, "  (CPUs %s)", where);
        fputc('\n', stream);
    }
    fprintf(stream, "\n%20.6f  seconds\n\n", session->seconds);
}

struct json_object *session_json(const struct session *session, const struct cpuset *cpus)
{
    struct json_object *result = json_object_new_object();
    AUTO_FREE char *all = cpuset_format(cpus);

    json_add_text(result, "cpus", all);
    json_object_object_add(result, "seconds", json_object_new_double(session->seconds));
    struct json_object *events = json_add_array(result, "events");
    for (size_t i = 0; i < session->total_count; i++) {
        const struct total *total = &session->totals[i];
        struct json_object *event = json_append_object(events);
        AUTO_FREE char *where = cpuset_format(&total->cpus);

        json_add_text(event, "name", total->event.name);
        json_add_text(event, "state", total_state_word(total->state));
        if (total->state != TOTAL_COUNTED) {
            json_add_number(event, "cpu", total->faulty_cpu);
            json_add_obstacles(event, total->obstacles);
            continue;
        }
        json_add_text(event, "cpus", where);
        if (total->event.source.kind == EVENT_ENERGY)
            json_object_object_add(event, "joules", json_object_new_double(total->joules));
        else
            json_add_number(event, "count", total->count);
    }
    return result;
}
