#include "beside.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

void use_counting_policy(const char *top, const char *grant)
{
    static char *in_force;
    char *policy = xasprintf("version: 1\n%s\ngrants:\n"
                             "  - {group: perf, profiles: [monitor, energy], %s}\n",
                             top, grant);

    pin_to_cpu(0);
    write_file("/proc/sys/kernel/perf_event_paranoid", "2");
    if (!in_force || strcmp(in_force, policy) != 0)
        use_policy("%s", policy);
    free(in_force);
    in_force = policy;
    assert_shell(AS(alice) "msrgate release >/dev/null 2>&1");
}

void run_short_loop(void)
{
    pin_to_cpu(COUNTED_CPU);
    run_instructions(SHORT_LOOP);
    pin_to_cpu(0);
}

FILE *start_command(const char *name, const char *command)
{
    AUTO_FREE char *ready = xasprintf("/tmp/%s.ready", name);
    AUTO_FREE char *line = xasprintf("exec %s >/tmp/%s.out 2>/tmp/%s.err", command, name, name);

    unlink(ready);
    FILE *input = popen(line, "we");
    assert_non_null(input);
    for (double end = seconds_now() + 30; access(ready, F_OK) != 0; usleep(10000)) {
        if (seconds_now() > end)
            fail_msg("`%s` did not start: %s", command, shell_output("cat /tmp/%s.err", name));
    }
    return input;
}

int end_command(FILE *command)
{
    return exit_status(pclose(command));
}

static void count_branches_with_perf(void)
{
    const struct perf_event_attr event =
        hardware_event(COUNTED_CPU, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    int fd = open_perf_event(&event, 0, COUNTED_CPU);

    assert_fails(fd, 0);
    run_short_loop();
    *(uint64_t *)shared = read_perf_event(fd);
}

void run_perf_as_carol(void)
{
    run_as(CAROL, count_branches_with_perf);
}

const char *json_at(struct json_object *root, const char *path)
{
    struct json_object *value = NULL;

    json_pointer_get(root, path, &value);
    return value ? json_object_get_string(value) : "";
}
