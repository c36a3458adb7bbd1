#include "util/report.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <stdarg.h>
#include <string.h>

#define MAX_MESSAGE 2048

static bool strict, strict_failed;
static struct messages *held;

const char *caveat_severity(void)
{
    return strict || held ? "note" : "warning";
}

void messages_hold(struct messages *messages)
{
    messages->outer = held;
    held = messages;
}

void messages_release(struct messages *messages)
{
    held = messages->outer;
}

void messages_free(struct messages *messages)
{
    for (size_t i = 0; i < messages->count; i++) {
        free(messages->items[i].file);
        free(messages->items[i].text);
    }
    free(messages->items);
    *messages = (struct messages){0};
}

void make_warnings_errors(void)
{
    strict = true;
}

bool warnings_are_errors(void)
{
    return strict;
}

bool some_warning_was_an_error(void)
{
    return strict_failed;
}

char *printable(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, sizeof("\\xNN"));
    char *end = copy;

    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte >= ' ' && *byte <= '~')
            *end++ = (char)*byte;
        else
            end += sprintf(end, "\\x%02x", *byte);
    }
    return copy;
}

static void emit(const char *prefix, const char *cause, const char *format, va_list arguments)
{
    char message[MAX_MESSAGE];

    vsnprintf(message, sizeof(message), format, arguments);
    AUTO_FREE char *line = xasprintf("%s: %s%s%s", prefix, message, *cause ? ": " : "", cause);
    AUTO_FREE char *safe = printable(line);
    fprintf(stderr, "%s\n", safe);
}

static void hold_or_emit(const char *file, unsigned line, const char *severity, const char *format,
                         va_list arguments)
{
    if (held) {
        char text[MAX_MESSAGE];

        vsnprintf(text, sizeof(text), format, arguments);
        *APPEND(held->items, held->count) =
            (struct message){file ? xstrdup(file) : NULL, line, severity, xstrdup(text)};
        return;
    }
    AUTO_FREE char *prefix = !file  ? xstrdup("msrgate")
                             : line ? xasprintf("%s:%u: %s", file, line, severity)
                                    : xasprintf("%s: %s", file, severity);

    emit(prefix, "", format, arguments);
}

void notice(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    hold_or_emit(NULL, 0, "note", format, arguments);
    va_end(arguments);
}

void report_at(const char *file, unsigned line, const char *severity, const char *format, ...)
{
    va_list arguments;

    if (strict && strcmp(severity, "warning") == 0) {
        severity = "error";
        strict_failed |= !held;
    }
    va_start(arguments, format);
    hold_or_emit(file, line, severity, format, arguments);
    va_end(arguments);
}

void report_errno(int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    emit("msrgate", strerror(-code), format, arguments);
    va_end(arguments);
}
