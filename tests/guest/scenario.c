#include "scenario.h"

#include "util/cleanup.h"
#include "util/file.h"

#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STEPS_VARIABLE "STEPS_AT"
#define MAX_STEPS 256
#define LISTENER_LIFE_SECONDS 40

static uid_t member;

uid_t new_user(void)
{
    static uid_t made;

    return 100000 + (uid_t)getpid() * 1000 + made++;
}

static void become_member(void)
{
    const gid_t groups[] = {PERF_GID, POWER_GID};

    assert_fails(setgroups(COUNT_OF(groups), groups), 0);
    assert_fails(setgid(member), 0);
    assert_fails(setuid(member), 0);
}

pid_t start_member(uid_t user, void (*body)(void))
{
    member = user;
    return start_prepared(become_member, body);
}

static long call_once(int fd, enum call call, uint32_t msr, uint64_t value)
{
    switch (call) {
    case PREAD:
        return pread_msr(fd, msr, &value);
    case PWRITE:
        return pwrite_msr(fd, msr, value);
    case WRITE:
        assert_int_equal(lseek(fd, msr, SEEK_SET), msr);
        return write(fd, &value, sizeof(value));
    case IOCTL:
        return ioctl_msr(fd, msr, value);
    case READV:
        return preadv(fd, &(struct iovec){&value, sizeof(value)}, 1, msr);
    default:
        return usleep(value * 1000);
    }
}

void take_step(int fd, const struct step *step)
{
    bool inspected = step->call >= PWRITE && step->call <= IOCTL && !step->times &&
                     step->msr >= 0x202 && step->msr <= 0x20f;

    if (inspected)
        plant(step->cpu, step->msr, ~step->value);
    for (unsigned i = 0; i == 0 || i < step->times; i++) {
        uint32_t msr = step->msr + i * step->msr_stride;
        uint64_t value = step->value + i * step->value_stride;
        int error = call_once(fd, step->call, msr, value) < 0 ? errno : 0;

        if (error != step->error)
            fail_msg("call %d, round %u, register %#x, value %#lx: errno %d, not %d", step->call, i,
                     msr, value, error, step->error);
    }
    if (inspected)
        assert_int_equal(inspect(step->cpu, step->msr), step->error ? ~step->value : step->value);
}

static void take_steps(void)
{
    const struct step *step = (struct step *)shared + strtoul(getenv(STEPS_VARIABLE) ?: "", 0, 10);
    const int fds[] = {open_msr(0), open_msr(1)};

    for (; step->call; step++) {
        pin_to_cpu(step->cpu);
        take_step(fds[step->cpu], step);
    }
}

pid_t start_steps(uid_t user, const struct step *steps)
{
    /* Each process has its own list. The start of *shared is left to the test. */
    static size_t lists;
    size_t first = ++lists * MAX_STEPS, count = 0;
    char text[32];

    while (steps[count++].call)
        assert_true(count < MAX_STEPS);
    memcpy((struct step *)shared + first, steps, count * sizeof(*steps));
    snprintf(text, sizeof(text), "%zu", first);
    setenv(STEPS_VARIABLE, text, true);
    return start_member(user, take_steps);
}

struct json_object *report_of(char *arguments)
{
    static struct json_object *lines;
    AUTO_FREE char *output = strdup(shell_output("exec msrgate %s --json", arguments));

    free(arguments);
    json_object_put(lines);
    lines = json_object_new_array();
    for (char *line = strtok(output, "\n"); line; line = strtok(NULL, "\n"))
        json_object_array_add(lines, parse_json(line));
    return lines;
}

struct json_object *member_at(struct json_object *root, const char *pointer)
{
    struct json_object *found = NULL;

    if (json_pointer_get(root, pointer, &found))
        fail_msg("no %s in %.900s", pointer, json_object_to_json_string(root));
    return found;
}

const char *text_at(struct json_object *root, const char *pointer)
{
    return json_object_get_string(member_at(root, pointer)) ?: "null";
}

uint64_t number_at(struct json_object *root, const char *pointer)
{
    assert_true(json_object_is_type(member_at(root, pointer), json_type_int));
    return json_object_get_uint64(member_at(root, pointer));
}

struct json_object *element_with(struct json_object *array, const char *key, const char *text)
{
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        struct json_object *element = json_object_array_get_idx(array, i);

        if (strcmp(json_object_get_string(json_object_object_get(element, key)) ?: "", text) == 0)
            return element;
    }
    return NULL;
}

struct json_object *parse_json(const char *text)
{
    struct json_object *object = json_tokener_parse(text);

    if (!object)
        fail_msg("not JSON: %s", text);
    return object;
}

void assert_includes(struct json_object *object, char *expected)
{
    struct json_object *members = parse_json(expected);

    json_object_object_foreach(members, key, value)
    {
        struct json_object *actual;

        if (!json_object_object_get_ex(object, key, &actual) || !json_object_equal(actual, value))
            fail_msg("%s is not %s in %s", key, json_object_to_json_string(value),
                     json_object_to_json_string(object));
    }
    json_object_put(members);
    free(expected);
}

void await_sleep(const struct listener *listener)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/wchan", listener->pid);
    for (;; usleep(10000)) {
        AUTO_FREE char *function = file_first_line(path);

        if (function && (strstr(function, "epoll") || strstr(function, "ep_poll")))
            return;
        if (waitpid(listener->pid, NULL, WNOHANG))
            fail_msg("msrgate ended instead of waiting: %s", next_line(listener));
    }
}

struct listener start_listener(char *arguments)
{
    AUTO_FREE char *command = xasprintf("exec msrgate %s 2>&1", arguments);
    int ends[2];

    free(arguments);
    assert_fails(pipe2(ends, O_CLOEXEC), 0);
    struct listener listener = {fork(), fdopen(ends[0], "r")};
    if (listener.pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        alarm(LISTENER_LIFE_SECONDS); /* so a missed wake-up fails the test rather than hang it */
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    close(ends[1]);
    await_sleep(&listener);
    return listener;
}

const char *next_line(const struct listener *listener)
{
    static char line[4096];

    if (!fgets(line, sizeof(line), listener->output))
        fail_msg("msrgate printed no more");
    return line;
}

int listener_status(struct listener *listener)
{
    int status;

    assert_int_equal(waitpid(listener->pid, &status, 0), listener->pid);
    fclose(listener->output);
    return exit_status(status);
}

void listener_stop(struct listener *listener)
{
    kill(listener->pid, SIGTERM);
    assert_int_equal(listener_status(listener), 128 + SIGTERM);
}
