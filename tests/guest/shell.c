/* Commands and files, the policy among them. */
#include "harness.h"

#include "plan/plan.h"
#include "util/cleanup.h"
#include "util/file.h"

#include <sys/stat.h>
#include <sys/wait.h>

#define FORMAT_ARGUMENTS(text, format)                       \
    AUTO_FREE char *(text) = NULL;                           \
    va_list arguments;                                       \
    va_start(arguments, format);                             \
    assert_true(vasprintf(&(text), format, arguments) >= 0); \
    va_end(arguments)

int shell(const char *format, ...)
{
    FORMAT_ARGUMENTS(command, format);
    int status = system(command);

    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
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
