#include "report/events/record.h"

#include "cpu/describe.h"
#include "policy/policy.h"
#include "report/events/monitors.h"
#include "report/obstacles.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>
#include <time.h>

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

struct legend legend_now(const struct machine *machine, const struct plan *plan)
{
    return (struct legend){machine, plan, clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME)};
}

static void add_optional_hex(struct json_object *record, const char *key, bool known,
                             uint64_t number)
{
    if (known)
        json_add_hex(record, key, number);
    else
        json_add_optional(record, key, NULL);
}

/* RFC 3339, in local time. */
static void add_time(struct json_object *record, const char *key, int64_t wall_ns)
{
    const time_t seconds = wall_ns / NS_PER_SECOND;
    struct tm local = {0};
    char date[32], zone[8];

    localtime_r(&seconds, &local);
    strftime(date, sizeof(date), "%FT%T", &local);
    strftime(zone, sizeof(zone), "%z", &local);
    AUTO_FREE char *text =
        xasprintf("%s.%03ld%.3s:%s", date, wall_ns % NS_PER_SECOND / 1000000, zone, zone + 3);
    json_add_text(record, key, text);
}

static void add_access(struct json_object *record, const struct legend *legend,
                       const struct event *event)
{
    const struct log_entry *entry = &event->entry;
    AUTO_FREE char *process = xasprintf("%.*s", (int)sizeof(entry->command), entry->command);
    AUTO_FREE char *name =
        entry->known & KNOWN_MSR ? register_name(legend->machine, entry->msr) : NULL;

    json_add_number(record, "pid", entry->pid);
    json_add_text(record, "process", process);
    json_add_number(record, "cpu", entry->cpu);
    json_add_text(record, "operation",
                  is_refused_open(event)         ? "open"
                  : entry->operation == OP_WRITE ? "write"
                                                 : "read");
    add_optional_hex(record, "msr", entry->known & KNOWN_MSR, entry->msr);
    json_add_optional(record, "register", name);
    add_optional_hex(record, "value", entry->known & KNOWN_VALUE, entry->value);
}

static void add_verdict(struct json_object *record, const struct legend *legend,
                        const struct log_entry *entry)
{
    const struct verdict *verdict = &entry->verdict;
    AUTO_FREE char *detail = describe_verdict(legend->machine, entry->msr, verdict);
    bool bound = verdict->reason == REASON_BOUND;

    json_add_text(record, "reason", reason_word(verdict->reason));
    json_add_text(record, "detail", detail);
    add_optional_hex(record, "bits",
                     bound || verdict->reason == REASON_BITS ||
                         verdict->reason == REASON_MISSING_BITS,
                     verdict->bits);
    add_optional_hex(record, "min", bound, verdict->min);
    add_optional_hex(record, "max", bound, verdict->max);
}

static char *describe_user(struct json_object *record)
{
    const char *job = json_text(record, "job");

    return xasprintf("%s%s%s", json_text(record, "user"), job ? " in job " : "", job ?: "");
}

/* The process is whichever was running on that CPU, and is seldom the owner's. */
static void add_takeover_message(struct json_object *record, const struct log_entry *entry)
{
    AUTO_FREE char *user = describe_user(record);
    AUTO_FREE char *message =
        xasprintf("%s CPU %u: perf took or rewrote their counter %s%s, while %s[%u] was running",
                  user, entry->cpu, json_text(record, "counters"),
                  entry->verdict.by_watchdog ? " for the NMI watchdog" : "",
                  json_text(record, "process"), entry->pid);

    if (entry->count > 1)
        xappend(&message, " ", "(%u times)", entry->count);
    json_add_text(record, "message", message);
}

static void add_message(struct json_object *record, const struct legend *legend,
                        const struct event *event, const struct plan_monitor *monitor)
{
    const struct log_entry *entry = &event->entry;
    AUTO_FREE char *message = NULL, *user = describe_user(record);
    size_t size;
    FILE *line = xopen_memstream(&message, &size);

    fprintf(line, "%s %s[%u] CPU %u: ", user, json_text(record, "process"), entry->pid, entry->cpu);
    if (monitor)
        fprintf(line, "monitor %s fired (%s) on ", monitor->name, json_text(record, "action"));
    else if (event->kind == LOG_MONITOR)
        fputs(FORMER_MONITOR " fired on ", line);
    fputs(json_text(record, "operation"), line);
    if (entry->known & KNOWN_VALUE)
        fprintf(line, " of %s", json_text(record, "value"));
    if (entry->known & KNOWN_MSR) {
        AUTO_FREE char *target = describe_register(legend->machine, entry->msr);

        fprintf(line, " %s %s", entry->operation == OP_WRITE ? "to" : "of", target);
    }
    if (entry->verdict.reason == REASON_ALLOWED)
        fputs(", allowed", line);
    else
        fprintf(line, ", refused: %s", json_text(record, "detail"));
    if (event->owner_job[0])
        fprintf(line, " (job %s)", event->owner_job);
    if (entry->count > 1)
        fprintf(line, " (%u times)", entry->count);
    fclose(line);
    json_add_text(record, "message", message);
}

struct json_object *record_of_event(const struct legend *legend, const struct event *event)
{
    const struct log_entry *entry = &event->entry;
    const struct plan_monitor *monitor =
        is_firing(event) ? monitor_with_id(legend->plan, entry->monitor) : NULL;
    struct json_object *record = json_object_new_object();

    json_add_text(record, "type", is_takeover(event) ? "takeover" : log_kind_word(event->kind));
    add_time(record, "time", legend->boot_ns + (int64_t)entry->last_ns);
    add_time(record, "first_time", legend->boot_ns + (int64_t)entry->first_ns);
    json_add_number(record, "count", entry->count);
    json_add_user(record, event->uid);
    add_access(record, legend, event);
    add_verdict(record, legend, entry);
    json_add_optional(record, "monitor", monitor ? monitor->name : NULL);
    json_add_optional(record, "action", monitor ? action_words[monitor->unit.action] : NULL);
    json_add_holder(record, &entry->verdict);
    json_add_optional(record, "job", event->job[0] ? event->job : NULL);
    json_add_optional(record, "holder_job", event->owner_job[0] ? event->owner_job : NULL);
    if (is_takeover(event))
        add_takeover_message(record, entry);
    else
        add_message(record, legend, event, monitor);
    return record;
}

struct json_object *record_of_lost_firing(uint32_t uid, const struct plan_monitor *monitor)
{
    struct json_object *record = json_object_new_object();

    json_add_text(record, "type", "lost-firing");
    json_add_user(record, uid);
    json_add_text(record, "monitor", monitor->name);
    json_add_text(record, "action", action_words[monitor->unit.action]);
    AUTO_FREE char *message =
        xasprintf("%s: monitor %s fired (%s); its log entry was lost", json_text(record, "user"),
                  monitor->name, json_text(record, "action"));
    json_add_text(record, "message", message);
    return record;
}

struct json_object *record_of_loss(const struct loss *loss)
{
    struct json_object *record = json_object_new_object();

    json_add_text(record, "type", "overwritten");
    json_add_number(record, "count", loss->count);
    json_add_user(record, loss->uid);
    json_add_text(record, "of", log_kind_word(loss->kind));
    AUTO_FREE char *message =
        xasprintf("lost: %" PRIu64 " older %s entries of %s, which newer ones displaced",
                  loss->count, log_kind_word(loss->kind), json_text(record, "user"));
    json_add_text(record, "message", message);
    return record;
}

struct json_object *record_of_unlogged(uint64_t count)
{
    struct json_object *record = json_object_new_object();
    AUTO_FREE char *message = xasprintf("lost: %" PRIu64 " events that found the log full", count);

    json_add_text(record, "type", "unlogged");
    json_add_number(record, "count", count);
    json_add_text(record, "message", message);
    return record;
}
