#include "tests/unit/scratch.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MAX_OUTPUT (4 << 20)

static char directory[] = "/tmp/msrgate-test-XXXXXX";
static int saved_stderr = -1;

int scratch_enter(void **state)
{
    AUTO_FREE char *fixtures = realpath("tests/fixtures", NULL);

    (void)state;
    return !fixtures || !mkdtemp(directory) || chdir(directory) || symlink(fixtures, "fixtures");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int scratch_leave(void **state)
{
    (void)state;
    return chdir("/") || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *name, const char *text)
{
    assert_int_equal(file_replace(name, text, strlen(text), 0644), 0);
}

static const char *read_into(char **text, int fd)
{
    size_t size;

    free(*text);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(file_read_all(fd, MAX_OUTPUT, text, &size), 0);
    return *text;
}

void capture_start(void)
{
    AUTO_CLOSE int sink = memfd_create("stderr", 0);

    saved_stderr = dup(STDERR_FILENO);
    dup2(sink, STDERR_FILENO);
}

const char *capture_end(void)
{
    static char *text;
    AUTO_CLOSE int sink = dup(STDERR_FILENO);

    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
    return read_into(&text, sink);
}

struct run run_msrgate(const char *arguments)
{
    static char *out, *err;
    AUTO_FREE char *command = xasprintf("\"$MSRGATE\" >.out 2>.err %s", arguments);

    assert_non_null(getenv("MSRGATE"));

    int status = system(command);
    AUTO_CLOSE int out_fd = open(".out", O_RDONLY);
    AUTO_CLOSE int err_fd = open(".err", O_RDONLY);

    assert_true(WIFEXITED(status));
    return (struct run){WEXITSTATUS(status), read_into(&out, out_fd), read_into(&err, err_fd)};
}
