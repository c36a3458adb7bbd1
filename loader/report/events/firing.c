#include "report/events/firing.h"

#include "report/events/monitors.h"
#include "report/events/watch.h"
#include "util/cleanup.h"
#include "util/report.h"

static uint64_t firings(const struct monitor_counts *counts, uint32_t uid,
                        const struct monitor_unit *unit)
{
    for (size_t i = 0; i < counts->user_count; i++) {
        const struct tally *tally =
            counts->users[i].uid == uid ? tally_of(&counts->users[i], unit) : NULL;

        if (tally)
            return tally->fired;
    }
    return 0;
}

/* A flood can overwrite the log entry of a firing. The monitor's count of firings still shows it.
 */
static int find_in_counts(const struct watch *watch, const struct plan_monitor *monitor,
                          const struct monitor_counts *at_start, struct json_object **record)
{
    AUTO(monitor_counts_free) struct monitor_counts now = {0};
    int error = monitor_counts_read(&watch->gate, &now);

    for (size_t i = 0; !*record && i < now.user_count; i++) {
        const struct tally *tally = tally_of(&now.users[i], &monitor->unit);
        uint32_t uid = now.users[i].uid;

        if (tally && tally->fired > firings(at_start, uid, &monitor->unit))
            *record = record_of_lost_firing(uid, monitor);
    }
    return error;
}

static bool may_lack_firings(const struct batch *news)
{
    for (size_t i = 0; i < news->loss_count; i++) {
        if (news->losses[i].kind == LOG_MONITOR)
            return true;
    }
    return news->unlogged;
}

/* Leaves *record NULL if the monitor has not fired since the last call. */
static int find_firing(struct watch *watch, const char *name, const struct monitor_counts *at_start,
                       struct json_object **record)
{
    AUTO(batch_free) struct batch news = {0};
    int error = watch_read(watch, &news);

    if (error)
        return error;
    const struct plan_monitor *monitor = monitor_named(&watch->gate.plan, name);
    if (!monitor)
        return -ENOENT;
    const struct legend legend = watch_legend(watch);
    for (size_t i = 0; i < news.event_count; i++) {
        if (news.events[i].entry.monitor == monitor->unit.id) {
            *record = record_of_event(&legend, &news.events[i]);
            return 0;
        }
    }
    return may_lack_firings(&news) ? find_in_counts(watch, monitor, at_start, record) : 0;
}

int await_firing(const char *name, struct json_object **record)
{
    AUTO(watch_close) struct watch watch = WATCH_DEFAULTS;
    AUTO(monitor_counts_free) struct monitor_counts at_start = {0};
    AUTO(batch_free) struct batch past = {0};
    int error = watch_listen(&watch);

    *record = NULL;
    if (error)
        return error;
    if (!monitor_named(&watch.gate.plan, name))
        return BAD_INPUT;
    error = watch_read(&watch, &past);
    if (!error)
        error = monitor_counts_read(&watch.gate, &at_start);
    while (!error && !*record && !(error = watch_sleep(&watch)))
        error = find_firing(&watch, name, &at_start, record);
    return error;
}
