/* What `doctor` found, and how it is printed. */
#pragma once

#include "util/report.h"

#include <stddef.h>

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* the gate works, with a limit that the site may have chosen */
    SEVERITY_FAILURE, /* those who should have access do not */
};

struct finding {
    const char *check; /* a fixed word, promised in JSON */
    enum severity severity;
    char *message;
    char *fix; /* NULL for SEVERITY_OK alone */
};

struct findings {
    struct finding *items;
    size_t count;
};

void findings_add(struct findings *findings, const char *check, enum severity severity,
                  const char *fix, const char *format, ...) PRINTF_LIKE(5);
#define found_ok(findings, check, ...) findings_add(findings, check, SEVERITY_OK, NULL, __VA_ARGS__)
/* These take the fix, then the message. */
#define found_warning(findings, check, ...) \
    findings_add(findings, check, SEVERITY_WARNING, __VA_ARGS__)
#define found_failure(findings, check, ...) \
    findings_add(findings, check, SEVERITY_FAILURE, __VA_ARGS__)

enum severity findings_worst(const struct findings *findings);
void findings_print(const struct findings *findings);
void findings_print_json(const struct findings *findings);
void findings_free(struct findings *findings);
