/* The gate's own BPF file system, and clearing it. */
#include "gate/internal.h"

#include "gate/live.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <ftw.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define DETACH_POLL_US 5000
#define DETACH_POLLS 2000

static bool is_mounted(void)
{
    struct statfs file_system;

    return statfs(PIN_ROOT, &file_system) == 0 && file_system.f_type == BPF_FS_MAGIC;
}

/* Whether the path leads to the same file for process 1 as for us. */
static bool same_for_init(const char *ours, const char *inits)
{
    struct stat a, b;

    return !stat(ours, &a) && !stat(inits, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Pins last only as long as their mount. One that was made in a private mount namespace goes when
 * the last process there exits, and the gate with it. */
static int check_mount_lasts(void)
{
    if (same_for_init("/proc/self/ns/mnt", "/proc/1/ns/mnt") ||
        same_for_init(PIN_ROOT, "/proc/1/root" PIN_ROOT))
        return 0;
    return failure(-EXDEV, "process 1 does not see our mounts, so the gate would vanish with this "
                           "private mount namespace; run `load` outside `unshare -m` and "
                           "systemd's sandboxing");
}

int pins_mount(void)
{
    /* chmod, because users must reach the live plan whatever root's umask is. */
    if ((mkdir(RUN_DIRECTORY, 0755) && errno != EEXIST) || chmod(RUN_DIRECTORY, 0755) ||
        (mkdir(PIN_ROOT, 0700) && errno != EEXIST))
        return system_failure("cannot make %s", PIN_ROOT);
    if (is_mounted())
        return 0;
    if (mount("msrgate", PIN_ROOT, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700"))
        return system_failure("cannot mount a BPF file system on %s", PIN_ROOT);
    return check_mount_lasts();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) && errno != ENOENT)
        return system_failure("cannot remove %s", path);
    return 0;
}

static uint32_t program_of_link(const char *path)
{
    AUTO_CLOSE int link = bpf_obj_get(path);
    struct bpf_link_info info = {0};
    uint32_t size = sizeof(info);

    return link < 0 || bpf_obj_get_info_by_fd(link, &info, &size) ? 0 : info.prog_id;
}

static bool program_exists(uint32_t id)
{
    AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);

    return program >= 0;
}

int pins_remove_transit(void)
{
    AUTO_FREE uint32_t *programs = NULL;
    size_t count = 0;
    glob_t links;

    if (glob(PINS_IN_TRANSIT "/link_*", 0, NULL, &links) == 0) {
        for (size_t i = 0; i < links.gl_pathc; i++)
            *APPEND(programs, count) = program_of_link(links.gl_pathv[i]);
        globfree(&links);
    }
    int error = remove_tree(PINS_IN_TRANSIT);

    /* Removing a pin only schedules the program's detachment. If a `load` followed at once, the
     * old programs would still be running with their old maps, and would refuse what the new gate
     * allows. So we wait until the kernel has freed them. */
    for (unsigned polls = 0; !error && count && polls < DETACH_POLLS; polls++) {
        while (count && !program_exists(programs[count - 1]))
            count--;
        if (count)
            usleep(DETACH_POLL_US);
    }
    return error;
}

int pins_remove_all(void)
{
    int error = pins_remove_transit() ?: live_remove();

    if (!error && is_mounted() && umount2(PIN_ROOT, MNT_DETACH))
        error = system_failure("cannot unmount %s", PIN_ROOT);
    return error ? error : remove_tree(RUN_DIRECTORY);
}
