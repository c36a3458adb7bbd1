#include "report/events/sink.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <ctype.h>
#include <string.h>
#include <syslog.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

/* "" for null, and for a field that this record lacks. */
static const char *text_of(struct json_object *record, const char *key)
{
    return json_text(record, key) ?: "";
}

static char *variable_name(const char *key)
{
    char *name = xasprintf("MSRGATE_%s", key);

    for (char *letter = name; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return name;
}

int sink_text(struct json_object *record)
{
    const char *time = text_of(record, "time");

    printf("%s%s%s\n", time, *time ? " " : "", text_of(record, "message"));
    json_object_put(record);
    return 0;
}

int sink_json(struct json_object *record)
{
    json_print(record);
    return 0;
}

static struct iovec journal_field(const char *name, const char *value)
{
    char *text = xasprintf("%s=%s", name, value);

    return (struct iovec){text, strlen(text)};
}

static int priority_of(const char *type)
{
    if (strcmp(type, "audit") == 0)
        return LOG_INFO;
    return strcmp(type, "refusal") == 0 ? LOG_NOTICE : LOG_WARNING;
}

int sink_journal(struct json_object *record)
{
    AUTO_FREE char *priority = xasprintf("%d", priority_of(text_of(record, "type")));
    AUTO_FREE struct iovec *fields = NULL;
    struct json_object_iter member;
    size_t count = 0;

    *APPEND(fields, count) = journal_field("MESSAGE", text_of(record, "message"));
    *APPEND(fields, count) = journal_field("PRIORITY", priority);
    *APPEND(fields, count) = journal_field("SYSLOG_IDENTIFIER", "msrgate");
    json_object_object_foreachC(record, member)
    {
        AUTO_FREE char *name = variable_name(member.key);

        if (member.val && strcmp(member.key, "message") != 0)
            *APPEND(fields, count) = journal_field(name, text_of(record, member.key));
    }
    int error = sd_journal_sendv(fields, (int)count);
    if (error)
        report_errno(error, "cannot write to the journal");
    for (size_t i = 0; i < count; i++)
        free(fields[i].iov_base);
    json_object_put(record);
    return error;
}

int sink_environment(struct json_object *record)
{
    struct json_object_iter member;
    int error = 0;

    json_object_object_foreachC(record, member)
    {
        AUTO_FREE char *name = variable_name(member.key);

        if (!error && setenv(name, text_of(record, member.key), true))
            error = system_failure("cannot set %s", name);
    }
    json_object_put(record);
    return error;
}

int batch_send(const struct batch *batch, const struct legend *legend, sink *send)
{
    int error = batch->unlogged ? send(record_of_unlogged(batch->unlogged)) : 0;

    for (size_t i = 0; !error && i < batch->loss_count; i++)
        error = send(record_of_loss(&batch->losses[i]));
    for (size_t i = 0; !error && i < batch->event_count; i++)
        error = send(record_of_event(legend, &batch->events[i]));
    if (!error && fflush(stdout))
        error = errno == EPIPE ? -EPIPE : system_failure("cannot write the output");
    return error;
}
