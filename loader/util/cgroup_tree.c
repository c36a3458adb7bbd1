#include "util/cgroup_tree.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

/* Where version 2 is mounted, or NULL. A policy may have thousands of grants, so this looks once.
 */
static const char *mount_point(void)
{
    static char *found;
    AUTO_FCLOSE FILE *mounts = found ? NULL : setmntent("/proc/self/mounts", "re");

    for (const struct mntent *mount; !found && mounts && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, "cgroup2") == 0)
            found = xstrdup(mount->mnt_dir);
    }
    return found;
}

static bool users_can_write(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 &&
           (file.st_uid || file.st_mode & S_IWOTH || (file.st_gid && file.st_mode & S_IWGRP));
}

/* To make a group takes the right to write the folder above it. To move a process in takes the
 * right to write cgroup.procs in a group that contains both. So only the groups above matter, and a
 * service to which its own group is delegated lets nobody else in. */
static bool is_delegated(const char *path)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *above = xasprintf("%s%.*s", mount_point(), (int)(slash - path), path);
        AUTO_FREE char *processes = xasprintf("%s/cgroup.procs", above);

        if (users_can_write(above) || users_can_write(processes))
            return true;
    }
    return false;
}

int cgroup_check_grant(const char *path, bool has_subject, struct place place)
{
    if (!mount_point())
        return error_at(place.file, place.line,
                        "a grant for a control group needs version 2 of them, and this machine has "
                        "only version 1, or none; boot with systemd.unified_cgroup_hierarchy=1");
    /* The policy's reader has warned of a group for logins. */
    if (!has_subject && (cgroup_is_for_logins(path) ? !place.file : is_delegated(path)))
        warning_at(place.file ?: "msrgate", place.line, OPEN_CGROUP_WARNING, path);
    return 0;
}
