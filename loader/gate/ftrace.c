#include "gate/ftrace.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/report.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define SWITCH_IN_PROC "/sys/kernel/ftrace_enabled"
#define SWITCH_PATH "/proc" SWITCH_IN_PROC

bool ftrace_is_off(void)
{
    AUTO_FREE char *setting = file_first_line(SWITCH_PATH);

    return setting && strcmp(setting, "0") == 0;
}

int ftrace_check_on(void)
{
    if (ftrace_is_off())
        return failure(-EOPNOTSUPP, FTRACE_IS_OFF ", so the kernel would not run the gate's "
                                                  "programs; run `sysctl kernel.ftrace_enabled=1`");
    return 0;
}

/* Cached attributes will do. Asking a user's stalled file system would hang `load`. */
static bool describe(const char *path, struct statx *file)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_BASIC_STATS, file) == 0;
}

/* `descriptor` is a link in /proc/PID/fd, whose own mode tells how the file was opened. */
static bool can_write_switch(const char *descriptor)
{
    char target[PATH_MAX] = "";
    struct statx file, ours;
    struct stat link;

    /* Only root can open such a file for writing, so no user can keep `load` from working. */
    if (lstat(descriptor, &link) || !(link.st_mode & S_IWUSR) || !describe(descriptor, &file) ||
        file.stx_uid != 0 || file.stx_mode != (S_IFREG | 0644))
        return false;
    /* Another mount of /proc has other inodes, and a bind mount of the file has another name. */
    if (readlink(descriptor, target, sizeof(target) - 1) > 0 &&
        fnmatch("*" SWITCH_IN_PROC, target, 0) == 0)
        return true;
    return describe(SWITCH_PATH, &ours) && ours.stx_ino == file.stx_ino &&
           ours.stx_dev_major == file.stx_dev_major && ours.stx_dev_minor == file.stx_dev_minor;
}

/* The programs see only new opens. The setting is read last, in case a writer has just left. */
int ftrace_check_stays_on(void)
{
    AUTO(globfree) glob_t found = {0};

    glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (can_write_switch(found.gl_pathv[i]))
            return failure(-EBUSY,
                           "%s is kernel.ftrace_enabled, open for writing, and could unhook the "
                           "gate; have that process close it",
                           found.gl_pathv[i]);
    }
    return ftrace_check_on();
}
