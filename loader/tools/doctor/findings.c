#include "tools/doctor/findings.h"

#include "util/cleanup.h"
#include "util/json.h"
#include "util/memory.h"

#include <stdarg.h>

#define MAX_MESSAGE 1024

static const char *const severity_words[] = {
    [SEVERITY_OK] = "ok",
    [SEVERITY_WARNING] = "warning",
    [SEVERITY_FAILURE] = "failure",
};

void findings_add(struct findings *findings, const char *check, enum severity severity,
                  const char *fix, const char *format, ...)
{
    char message[MAX_MESSAGE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    *APPEND(findings->items, findings->count) = (struct finding){
        .check = check,
        .severity = severity,
        .message = printable(message),
        .fix = fix ? printable(fix) : NULL,
    };
}

enum severity findings_worst(const struct findings *findings)
{
    enum severity worst = SEVERITY_OK;

    for (size_t i = 0; i < findings->count; i++) {
        if (findings->items[i].severity > worst)
            worst = findings->items[i].severity;
    }
    return worst;
}

void findings_print(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];

        printf("%-8s %-13s %s\n", severity_words[finding->severity], finding->check,
               finding->message);
        if (finding->fix)
            printf("%22s fix: %s\n", "", finding->fix);
    }
}

void findings_print_json(const struct findings *findings)
{
    struct json_object *root = json_object_new_object();

    json_add_text(root, "severity", severity_words[findings_worst(findings)]);
    struct json_object *list = json_add_array(root, "findings");
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        struct json_object *item = json_append_object(list);

        json_add_text(item, "check", finding->check);
        json_add_text(item, "severity", severity_words[finding->severity]);
        json_add_text(item, "message", finding->message);
        if (finding->fix)
            json_add_text(item, "fix", finding->fix);
    }
    json_print(root);
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].message);
        free(findings->items[i].fix);
    }
    free(findings->items);
}
