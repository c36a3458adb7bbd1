#include "tools/stat/figures.h"

#include <math.h>
#include <string.h>

static const char *modes_of(const struct total *total)
{
    return strchrnul(total->event.name, ':');
}

static bool is_named(const struct total *total, const char *name)
{
    size_t length = strlen(name);

    return modes_of(total) == total->event.name + length &&
           strncasecmp(total->event.name, name, length) == 0;
}

/* Divides by the event of that name, which must have been counted in the same modes and on the same
 * CPUs. */
static double ratio_to(const struct session *session, const struct total *total, const char *name)
{
    for (size_t i = 0; i < session->total_count; i++) {
        const struct total *other = &session->totals[i];

        if (is_named(other, name) && other->state == TOTAL_COUNTED &&
            other->event.user == total->event.user && other->event.kernel == total->event.kernel &&
            memcmp(&other->cpus, &total->cpus, sizeof(total->cpus)) == 0)
            return (double)total->count / (double)other->count;
    }
    return NAN;
}

static void add(struct figures *figures, const char *key, const char *words, double value)
{
    if (isfinite(value))
        figures->list[figures->count++] = (struct figure){key, words, value};
}

struct figures figures_of(const struct session *session, const struct total *total)
{
    struct figures figures = {0};

    if (total->state != TOTAL_COUNTED)
        return figures;
    if (total->event.source.kind == EVENT_ENERGY) {
        add(&figures, "watts", " W", total->joules / session->seconds);
    } else if (total->event.source.kind == EVENT_TRAFFIC) {
        add(&figures, "gb_per_second", " GB/s", gb_per_second(session, total->count));
    } else if (is_named(total, "instructions")) {
        add(&figures, "per_cycle", " per cycle", ratio_to(session, total, "cycles"));
    } else if (is_named(total, "cycles")) {
        add(&figures, "ghz", " GHz on average",
            (double)total->count / cpuset_count(&total->cpus) / session->seconds / 1e9);
    } else if (is_named(total, "branch-misses")) {
        add(&figures, "percent", "% of branches", 100 * ratio_to(session, total, "branches"));
    } else if (is_named(total, "cache-misses")) {
        add(&figures, "percent", "% of references",
            100 * ratio_to(session, total, "cache-references"));
    } else if (is_named(total, "aperf")) {
        /* Both stand still while a CPU is idle. Otherwise MPERF runs at the rate of the TSC. */
        double times_base = ratio_to(session, total, "mperf");

        add(&figures, "busy_ghz", " GHz while busy", times_base * session->tsc_ghz);
        add(&figures, "times_base", " times the base frequency", times_base);
    }
    return figures;
}
