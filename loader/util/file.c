#include "util/file.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

char *file_first_line(const char *path)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;

    if (!stream || getline(&line, &capacity, stream) < 0) {
        free(line);
        return NULL;
    }
    line[strcspn(line, "\n")] = '\0';
    return line;
}

int file_read_all(int fd, size_t limit, char **data, size_t *size)
{
    size_t used = 0, capacity = BUFSIZ;
    char *buffer = xcalloc(capacity, 1);
    ssize_t got;

    while (used <= limit && (got = read(fd, buffer + used, capacity - used)) > 0) {
        used += (size_t)got;
        if (used == capacity) {
            capacity = MIN(2 * capacity, limit + 1);
            buffer = xrealloc(buffer, capacity);
        }
    }
    if (used > limit || got < 0) {
        int error = used > limit ? -EFBIG : -errno;

        free(buffer);
        return error;
    }
    buffer[used] = '\0';
    *data = buffer;
    *size = used;
    return 0;
}

int file_replace(const char *path, const void *data, size_t size, mode_t mode)
{
    struct stat old;

    /* Only a regular file is replaced. The rename would otherwise put a plain file in the place of
     * /dev/null or /dev/stdout. */
    if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return failure(-EINVAL, "cannot write %s: it is not a regular file", path);
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return system_failure("cannot write %s", path);
    AUTO_FCLOSE FILE *stream = fdopen(fd, "w");
    if (!stream || fwrite(data, 1, size, stream) != size || fflush(stream) || fchmod(fd, mode) ||
        fsync(fd) || rename(draft, path)) {
        int error = system_failure("cannot write %s", path);

        unlink(draft);
        return error;
    }
    return 0;
}

bool file_holds(const char *path, const void *data, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *present = NULL;
    size_t present_size = 0;

    return fd >= 0 && file_read_all(fd, size, &present, &present_size) == 0 && present &&
           present_size == size && memcmp(present, data, size) == 0;
}

bool same_file(const char *one, const char *other)
{
    struct stat a, b;

    return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
