/* Messages on stderr, one line each. The loader's functions return 0 or a negative errno. The
 * function that knows the cause of a failure reports it, and its callers pass the code on without
 * printing. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* The code for a bad policy or bad usage, which ends in exit status 2. */
#define BAD_INPUT (-EBADMSG)

/* Where in a file something stands. Without a file, messages go out as plain notices. */
struct place {
    const char *file;
    unsigned line;
};

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* "msrgate: MESSAGE" */
void notice(const char *format, ...) PRINTF_LIKE(1);
/* "FILE:LINE: SEVERITY: MESSAGE"; line 0 stands for the whole file. A NULL file makes a notice. */
void report_at(const char *file, unsigned line, const char *severity, const char *format, ...)
    PRINTF_LIKE(4);
/* "msrgate: MESSAGE: strerror(-code)" */
void report_errno(int code, const char *format, ...) PRINTF_LIKE(2);

/* These report, and yield the negative code to return. */
#define failure(code, ...) (notice(__VA_ARGS__), (code))
#define error_at(file, line, ...) (report_at(file, line, "error", __VA_ARGS__), BAD_INPUT)
#define system_failure(...)                         \
    ({                                              \
        int saved_code = errno > 0 ? -errno : -EIO; \
        report_errno(saved_code, __VA_ARGS__);      \
        saved_code;                                 \
    })
#define warning_at(file, line, ...) report_at(file, line, "warning", __VA_ARGS__)
/* A warning about what this machine cannot find out for another. It is no fault of the policy, so
 * it is only a note under `check --strict`, and while messages are held. */
#define caveat_at(file, line, ...) report_at(file, line, caveat_severity(), __VA_ARGS__)
const char *caveat_severity(void);

struct message {
    char *file; /* NULL for a notice */
    unsigned line;
    const char *severity; /* "error", "warning" or "note" */
    char *text;
};

/* Start with {0}. */
struct messages {
    struct message *items;
    size_t count;
    struct messages *outer;
};

/* Between these calls, which may nest, the messages of `notice` and `report_at` are added to the
 * list and not printed. They do not count for some_warning_was_an_error. */
void messages_hold(struct messages *messages);
void messages_release(struct messages *messages);
void messages_free(struct messages *messages);

/* For work that goes on after a failure. */
static inline int first_error(int earlier, int later)
{
    return earlier ? earlier : later;
}

/* For `check --strict`: from now on, report_at calls every warning an error. */
void make_warnings_errors(void);
bool warnings_are_errors(void);
/* Whether that has happened to any warning. */
bool some_warning_was_an_error(void);

/* A copy of text with every byte outside printable ASCII as \xNN. The functions above already do
 * this to their messages. */
char *printable(const char *text);
