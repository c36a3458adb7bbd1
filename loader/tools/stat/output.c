#include "tools/stat/output.h"

#include "report/obstacles.h"
#include "tools/stat/figures.h"
#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <string.h>
#include <time.h>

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

static char *in_bytes(uint64_t bytes)
{
    AUTO_FREE char *number = with_commas(bytes);

    return xasprintf("%s B", number);
}

static char *remark(const struct session *session, const struct total *total)
{
    const struct figures figures = figures_of(session, total);
    char *text = NULL;

    if (total->state != TOTAL_COUNTED)
        return xasprintf("# CPU %u: %s", total->faulty_cpu, total_state_phrase(total->state));
    for (size_t i = 0; i < figures.count; i++)
        xappend(&text, ", ", "%s%.2f%s", i ? "" : "# ", figures.list[i].value,
                figures.list[i].words);
    if (total->means && total->means->doubt)
        xappend(&text, ", ", "estimated");
    return text ?: xstrdup("");
}

static char *amount(const struct total *total)
{
    if (total->state != TOTAL_COUNTED)
        return xstrdup("<not counted>");
    if (total->event.source.kind == EVENT_ENERGY)
        return xasprintf("%.2f J", total->joules);
    return total->means ? in_bytes(total->count) : with_commas(total->count);
}

static void append_packages(char **table, const char *margin, const struct session *session,
                            const struct total *total)
{
    for (size_t i = 0; i < total->package_count && total->state == TOTAL_COUNTED; i++) {
        AUTO_FREE char *bytes = in_bytes(total->packages[i].bytes);

        xappend(table, "", "%s%20s    package %-12u# %.2f GB/s\n", margin, bytes,
                total->packages[i].number, gb_per_second(session, total->packages[i].bytes));
    }
}

/* All totals of traffic have the same means. */
static void append_means(char **table, const struct session *session)
{
    const struct means *means = session->traffic.taps.means;

    if (!means)
        return;
    xappend(table, "", "\n Memory traffic is that of every user, counted by %s.\n", means->phrase);
    if (means->doubt)
        xappend(table, "", " It is an estimate: %s.\n", means->doubt);
}

static void append_rows(char **table, const char *margin, const struct session *session,
                        const char *all_cpus)
{
    for (size_t i = 0; i < session->total_count; i++) {
        const struct total *total = &session->totals[i];
        AUTO_FREE char *where = cpuset_format(&total->cpus);
        AUTO_FREE char *number = amount(total);
        AUTO_FREE char *comment = remark(session, total);

        if (!is_shown(total))
            continue;
        xappend(table, "", "%s%20s  %-*s%s", margin, number, *comment ? 22 : 0, total->event.name,
                comment);
        if (total->state == TOTAL_COUNTED && strcmp(where, all_cpus) != 0)
            xappend(table, "", "  (CPUs %s)", where);
        xappend(table, "", "\n");
        append_packages(table, margin, session, total);
    }
}

char *session_table(const struct session *session, const struct cpuset *cpus)
{
    AUTO_FREE char *all = cpuset_format(cpus);
    char *table = xasprintf("\n Counts for everything that ran on CPUs %s:\n\n", all);

    append_rows(&table, "", session, all);
    append_means(&table, session);
    xappend(&table, "", "\n%20.6f  seconds\n\n", session->seconds);
    return table;
}

char *interval_table(const struct interval *interval, const struct cpuset *cpus)
{
    AUTO_FREE char *all = cpuset_format(cpus);
    AUTO_FREE char *margin = xasprintf("%10.3f", interval->elapsed);
    char *table =
        interval->number == 1 ? xasprintf("%10s%20s  event\n", "seconds", "count") : xstrdup("");

    append_rows(&table, margin, interval->part, all);
    return table;
}

static void add_real(struct json_object *object, const char *key, double number)
{
    json_object_object_add(object, key, json_object_new_double(number));
}

static void add_traffic(struct json_object *event, const struct session *session,
                        const struct total *total)
{
    json_add_number(event, "bytes", total->count);
    json_add_text(event, "means", total->means->word);
    json_add_bool(event, "estimate", total->means->doubt);

    struct json_object *packages = json_add_array(event, "packages");

    for (size_t i = 0; i < total->package_count; i++) {
        struct json_object *package = json_append_object(packages);

        json_add_number(package, "package", total->packages[i].number);
        json_add_number(package, "bytes", total->packages[i].bytes);
        if (session->seconds > 0)
            add_real(package, "gb_per_second", gb_per_second(session, total->packages[i].bytes));
    }
}

struct json_object *session_json(const struct session *session, const struct cpuset *cpus)
{
    struct json_object *result = json_object_new_object();
    AUTO_FREE char *all = cpuset_format(cpus);

    json_add_text(result, "cpus", all);
    add_real(result, "seconds", session->seconds);
    struct json_object *events = json_add_array(result, "events");
    for (size_t i = 0; i < session->total_count; i++) {
        const struct total *total = &session->totals[i];
        const struct figures figures = figures_of(session, total);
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
            add_real(event, "joules", total->joules);
        else if (total->means)
            add_traffic(event, session, total);
        else
            json_add_number(event, "count", total->count);
        for (size_t n = 0; n < figures.count; n++)
            add_real(event, figures.list[n].key, figures.list[n].value);
    }
    return result;
}

struct json_object *interval_json(const struct interval *interval, const struct cpuset *cpus)
{
    struct json_object *result = session_json(interval->part, cpus);
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    json_add_number(result, "interval", interval->number);
    add_real(result, "elapsed", interval->elapsed);
    add_real(result, "unix_time", (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    return result;
}
