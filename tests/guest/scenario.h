/* For the tests of bounds, the log and monitors: accesses as a list, and what msrgate then says. */
#pragma once

#include "harness.h"

#include "util/memory.h"

#include <json-c/json.h>
#include <stdio.h>

/* The start of a policy. Rules follow it as lines that start with "  - ". */
#define GRANT_PERF "version: 1\ngrants:\n- group: perf\n  registers:\n"

enum call {
    PREAD = 1,
    PWRITE,
    WRITE, /* after lseek */
    IOCTL,
    READV,
    PAUSE, /* `value` milliseconds */
};

/* One call, or `times` calls whose register and value grow by the strides. Each must end with
 * `error`. A single write to a scratch register must land if allowed, and only then. */
struct step {
    enum call call;
    uint32_t msr;
    uint64_t value;
    int error;
    unsigned cpu;
    unsigned times;
    uint32_t msr_stride, value_stride;
};

/* A uid with no log entry, count or lockout yet. */
uid_t new_user(void);
/* Runs `body` as this user, in the groups perf and power. */
pid_t start_member(uid_t user, void (*body)(void));
void take_step(int fd, const struct step *step);
/* The steps, up to one with no call, in a new process of this member. */
pid_t start_steps(uid_t user, const struct step *steps);
#define start_doing(user, ...) start_steps(user, (const struct step[]){__VA_ARGS__, {0}})
#define perform(user, ...) finish(start_doing(user, __VA_ARGS__))

/* What `msrgate ARGUMENTS --json` prints, as an array of its lines. Valid until the next call. */
#define report(...) report_of(xasprintf(__VA_ARGS__))
struct json_object *report_of(char *arguments);
#define log_of(user) report("log --user %u", user)
/* These follow a JSON pointer such as "/0/uid", which must lead somewhere. Null is "null". */
struct json_object *member_at(struct json_object *root, const char *pointer);
const char *text_at(struct json_object *root, const char *pointer);
uint64_t number_at(struct json_object *root, const char *pointer);
/* The first element of an array with this text under `key`, or NULL. */
struct json_object *element_with(struct json_object *array, const char *key, const char *text);
/* `expected` is JSON with single quotes. The object must have each of its members. */
void assert_includes(struct json_object *object, char *expected);
#define assert_fields(object, ...) assert_includes(object, xasprintf(__VA_ARGS__))
struct json_object *parse_json(const char *text);
#define assert_length(array, length) assert_int_equal(json_object_array_length(array), length)

/* A msrgate command that goes on running. Its output and its messages come through one pipe. */
struct listener {
    pid_t pid;
    FILE *output;
};

/* Returns once the command sleeps on the doorbell. The shell reads the arguments. */
#define listen_with(...) start_listener(xasprintf(__VA_ARGS__))
struct listener start_listener(char *arguments);
void await_sleep(const struct listener *listener);
/* The next line, valid until the next call. */
const char *next_line(const struct listener *listener);
#define assert_next(listener, ...) assert_fields(parse_json(next_line(listener)), __VA_ARGS__)
/* Waits for the command's own end, and returns its exit status. */
int listener_status(struct listener *listener);
void listener_stop(struct listener *listener);
