#include "policy/source.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LINKS 40

struct walk {
    const char *file; /* as the user named it */
    unsigned links;
};

static int cannot_read(const char *file, int error)
{
    return error_at(file, 0, "cannot read it: %s", strerror(error));
}

static int check_entry(const char *file, const char *entry, const struct stat *status)
{
    /* In a sticky directory, others cannot replace what root owns. */
    bool sticky = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);

    if (status->st_uid != 0)
        return error_at(file, 0, "not trusted: %s is owned by uid %u, not by root", entry,
                        status->st_uid);
    if ((status->st_mode & (S_IWGRP | S_IWOTH)) && !sticky && !S_ISLNK(status->st_mode))
        return error_at(file, 0,
                        "not trusted: %s is writable by others than root; chmod go-w mends that",
                        entry);
    return 0;
}

static int check_path(struct walk *walk, const char *path, size_t checked);

static int check_link_target(struct walk *walk, const char *link)
{
    char target[PATH_MAX] = "";
    int directory_length = (int)(strrchr(link, '/') - link) + 1;

    if (++walk->links > MAX_LINKS)
        return cannot_read(walk->file, ELOOP);
    if (readlink(link, target, sizeof(target) - 1) < 0)
        return cannot_read(walk->file, errno);
    if (target[0] == '/')
        return check_path(walk, target, 0);

    AUTO_FREE char *path = xasprintf("%.*s%s", directory_length, link, target);

    return check_path(walk, path, (size_t)directory_length);
}

/* Checks each directory and link in the path, because whoever can write one of them can swap in
 * another of root's files. The walk goes from the top down, so only root can change a part that has
 * already passed the check. */
static int check_path(struct walk *walk, const char *path, size_t checked)
{
    while (path[checked]) {
        struct stat status;

        checked += checked ? 1 + strcspn(path + checked + 1, "/") : 1;
        AUTO_FREE char *entry = xasprintf("%.*s", (int)checked, path);

        if (lstat(entry, &status))
            return cannot_read(walk->file, errno);
        if (check_entry(walk->file, entry, &status))
            return BAD_INPUT;
        if (S_ISLNK(status.st_mode) && check_link_target(walk, entry))
            return BAD_INPUT;
    }
    return 0;
}

static int check_from_the_top(const char *path)
{
    AUTO_FREE char *directory = path[0] == '/' ? xstrdup("") : getcwd(NULL, 0);
    struct walk walk = {.file = path};

    if (!directory)
        return cannot_read(path, errno);

    AUTO_FREE char *absolute = xasprintf("%s%s%s", directory, *directory ? "/" : "", path);

    return check_path(&walk, absolute, 0);
}

/* Returns the descriptor. */
static int open_trusted(const char *path)
{
    struct stat status;

    if (check_from_the_top(path))
        return BAD_INPUT;

    /* O_NONBLOCK keeps a FIFO from hanging the load. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    if (fd < 0)
        return cannot_read(path, errno);
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        report_at(path, 0, "error", "not trusted: it is not a regular file");
    else if (check_entry(path, path, &status) == 0)
        return fd;
    close(fd);
    return BAD_INPUT;
}

int source_read(const char *path, enum trust trust, size_t limit, char **data, size_t *size)
{
    AUTO_CLOSE int fd =
        trust == TRUST_ANY_FILE ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : open_trusted(path);

    if (fd < 0)
        return fd == BAD_INPUT ? fd : cannot_read(path, errno);

    int error = file_read_all(fd, limit, data, size);

    if (error == -EFBIG)
        return error_at(path, 0, "larger than the limit of %zu MiB", limit >> 20);
    return error ? cannot_read(path, -error) : 0;
}

int source_check_folder(const char *path, enum trust trust)
{
    struct stat status;

    if (trust == TRUST_ANY_FILE)
        return 0;
    if (check_from_the_top(path))
        return BAD_INPUT;
    if (stat(path, &status))
        return cannot_read(path, errno);
    /* The sticky bit does not keep others from adding a name for some other file of root's. */
    status.st_mode &= ~(mode_t)S_ISVTX;
    return check_entry(path, path, &status);
}

char *path_beside(const char *file, const char *name)
{
    const char *slash = strrchr(file, '/');

    if (name[0] == '/' || !slash)
        return xstrdup(name);
    return xasprintf("%.*s/%s", (int)(slash - file), file, name);
}
