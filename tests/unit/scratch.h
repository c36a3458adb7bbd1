/* Scratch files, captured messages and runs of the built command, for unit tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

/* As a group's setup and teardown: the tests run in a directory of their own, in which `fixtures`
 * leads to tests/fixtures. */
int scratch_enter(void **state);
int scratch_leave(void **state);
void scratch_write(const char *name, const char *text);

/* Diverts stderr until the second call, whose result lasts until the next capture. */
void capture_start(void);
const char *capture_end(void);

struct run {
    int status;
    const char *out, *err; /* these last until the next run */
};

/* Runs $MSRGATE with these shell words. */
struct run run_msrgate(const char *arguments);

#define assert_contains(text, part)                           \
    do {                                                      \
        if (!strstr(text, part))                              \
            fail_msg("\"%s\" is not in: %s", (part), (text)); \
    } while (0)
