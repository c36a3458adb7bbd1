#include "gate/live.h"

#include "bpf/ask.h"
#include "gate/plan_file.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

static bool mark_outdated(bool outdated)
{
    return live_is_outdated() == outdated ||
           chmod(PIN_ROOT, S_IRWXU | (outdated ? LIVE_IS_OUTDATED : 0)) == 0;
}

/* What a killed command half wrote, and the plans that layout 2 kept in files. */
static void remove_leftovers(void)
{
    AUTO(globfree) glob_t found = {0};

    glob(RUN_DIRECTORY "/{plan,live}.*", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
}

/* Needs no free inode, and no free block unless the plan has grown. The copy must be marked as out
 * of date, so that nobody reads it half written. */
static bool overwrite(const char *content, size_t size)
{
    AUTO_CLOSE int fd = open(LIVE_PLAN_PATH, O_WRONLY | O_CLOEXEC);

    /* futimens wakes those who watch the file, as a rename would have. */
    return fd >= 0 && fallocate(fd, 0, 0, (off_t)size) == 0 &&
           write(fd, content, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0 &&
           mark_outdated(false) && futimens(fd, NULL) == 0;
}

/* If the new link cannot be made, the old one goes, since it would show an earlier plan. */
static void show_to_containers(const char *path)
{
    AUTO_FREE char *copy = xasprintf(PUBLIC_DIRECTORY "/%s", basename(path));
    const char *draft = RUN_DIRECTORY "/live.link";

    if (same_file(path, copy))
        return;
    mkdir(PUBLIC_DIRECTORY, 0755);
    if (link(path, draft) || rename(draft, copy)) {
        unlink(draft);
        unlink(copy);
    }
}

static int update_file(const struct plan *in_force)
{
    size_t size = 0;
    AUTO_FREE char *content = plan_format_live(in_force, &size);
    int error = 0;

    if (!file_holds(LIVE_PLAN_PATH, content, size)) {
        remove_leftovers();
        error = file_replace(LIVE_PLAN_PATH, content, size, 0644);
    }
    if (!error) {
        /* Those who watch the file were woken while it was still marked. */
        if (live_is_outdated() && mark_outdated(false))
            utimensat(AT_FDCWD, LIVE_PLAN_PATH, NULL, 0);
        return 0;
    }
    if (!mark_outdated(true))
        return failure(error, "warning: users' commands may show an earlier plan, until root runs "
                              "`msrgate status` where " RUN_DIRECTORY " can be written");
    if (!overwrite(content, size))
        return failure(error, "warning: users' commands cannot see the plan in force, until root "
                              "runs `msrgate status` when " RUN_DIRECTORY " can be written");
    notice("wrote over " LIVE_PLAN_PATH " instead, so nothing is lost");
    return 0;
}

int live_update(const struct plan *in_force)
{
    int error = update_file(in_force);

    show_to_containers(ANSWERS_PATH);
    show_to_containers(LIVE_PLAN_PATH);
    return error;
}

int live_remove(void)
{
    if (unlink(LIVE_PLAN_PATH) == 0 || errno == ENOENT)
        return 0;
    int error = system_failure("no gate is in force, but cannot remove " LIVE_PLAN_PATH);

    mark_outdated(true);
    return error;
}
