#include "gate/mounts.h"

#include "gate/internal.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* The kernel's fixed inode number for the initial PID namespace. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

static bool is_bpf_file_system(const char *path)
{
    struct statfs file_system;

    return statfs(path, &file_system) == 0 && file_system.f_type == BPF_FS_MAGIC;
}

/* Whether the path leads to the same file for the machine's process 1, and not a container's. */
static bool same_for_init(const char *path)
{
    AUTO_FREE char *inits = xasprintf(INITS_ROOT "%s", path);
    struct stat space;

    return stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == INITIAL_PID_NAMESPACE &&
           same_file(path, inits);
}

/* A mount that was made in a private mount namespace goes when the last process there exits, and
 * the gate with it. */
static int check_mount_lasts(void)
{
    if (same_for_init(PIN_ROOT))
        return 0;
    return failure(-EXDEV, "process 1 does not see our mounts, so the gate would vanish with this "
                           "private mount namespace; run `load` outside containers, `unshare -m` "
                           "and systemd's sandboxing");
}

static int make_mount_point(void)
{
    if ((mkdir(RUN_DIRECTORY, 0755) && errno != EEXIST) ||
        (mkdir(PIN_ROOT, 0700) && errno != EEXIST))
        return system_failure("cannot make %s", PIN_ROOT);
    return 0;
}

static int mount_afresh(void)
{
    int error = make_mount_point();

    if (!error && mount("msrgate", PIN_ROOT, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700"))
        error = system_failure("cannot mount a BPF file system on %s", PIN_ROOT);
    return error ?: check_mount_lasts();
}

static int mount_anchor(void)
{
    if (same_file(PIN_ROOT, PIN_ANCHOR))
        return 0;
    if ((mkdir(PIN_ANCHOR, 0700) && errno != EEXIST) ||
        mount(PIN_ROOT, PIN_ANCHOR, NULL, MS_BIND, NULL))
        return system_failure("cannot mount %s on %s", PIN_ROOT, PIN_ANCHOR);
    return 0;
}

int mounts_make(void)
{
    int error = is_bpf_file_system(PIN_ROOT) ? 0 : mount_afresh();

    return error ?: mount_anchor();
}

int mounts_recover(void)
{
    /* With a /run of our own, we would not find the jobs' records. */
    if (access(PINS_IN_FORCE, F_OK) == 0 || same_file(PIN_ROOT, PIN_ANCHOR) ||
        (access(PIN_ANCHOR IN_FORCE, F_OK) && access(PIN_ANCHOR IN_TRANSIT, F_OK)) ||
        !same_for_init("/run"))
        return 0;
    int error = make_mount_point();

    if (!error && mount(PIN_ANCHOR, PIN_ROOT, NULL, MS_BIND, NULL))
        error = system_failure("the gate is running, but cannot mount its pins on %s", PIN_ROOT);
    return error;
}

static int unmount_all(const char *path)
{
    while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
    return is_bpf_file_system(path) ? system_failure("cannot unmount %s", path) : 0;
}

int mounts_remove(void)
{
    int error = unmount_all(PIN_ANCHOR);

    if (!error && rmdir(PIN_ANCHOR) && errno != ENOENT)
        error = system_failure("cannot remove %s", PIN_ANCHOR);
    return error ?: unmount_all(PIN_ROOT);
}
