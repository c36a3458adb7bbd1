/* Commands and files, the policy among them. */
#include "harness.h"

#include "gate/plan_file.h"
#include "util/cleanup.h"
#include "util/file.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define FORMAT_ARGUMENTS(text, format)                       \
    AUTO_FREE char *(text) = NULL;                           \
    va_list arguments;                                       \
    va_start(arguments, format);                             \
    assert_true(vasprintf(&(text), format, arguments) >= 0); \
    va_end(arguments)

int exit_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int shell(const char *format, ...)
{
    FORMAT_ARGUMENTS(command, format);

    return exit_status(system(command));
}

const char *shell_output(const char *format, ...)
{
    static char *output;
    size_t size;
    FORMAT_ARGUMENTS(command, format);
    FILE *pipe = popen(command, "r");

    assert_non_null(pipe);
    free(output);
    output = NULL;
    assert_int_equal(file_read_all(fileno(pipe), SHARED_SIZE, &output, &size), 0);
    if (pclose(pipe))
        fail_msg("`%s` failed after printing: %s", command, output);
    return output;
}

void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in: %s", part, text);
}

void assert_says(int status, const char *command, const char *words)
{
    assert_mentions(shell_output("%s 2>&1; test $? = %d", command, status), words);
}

void write_file(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

    assert_fails(fd, 0);
    assert_true(dprintf(fd, "%s", text) >= 0);
}

static void write_policy(const char *yaml)
{
    mkdir("/etc/msrgate", 0755);
    write_file(POLICY_PATH, yaml);
}

void load_policy(const char *options, const char *yaml)
{
    write_policy(yaml);
    assert_shell("msrgate load %s >/dev/null", options);
}

void use_policy(const char *format, ...)
{
    FORMAT_ARGUMENTS(yaml, format);

    write_policy(yaml);
    assert_shell("msrgate %s >/dev/null", access(LIVE_PLAN_PATH, F_OK) ? "load" : "apply");
}
