#include "gate/msr_safe_files.h"

#include "compile/listing.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/msr_safe.h"
#include "util/report.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define NODE_FOLDER "/dev/cpu"

/* The release whose interface the gate offers. The module sends the NUL too. */
static const char version[] = "1.8.0";

bool msr_safe_is_loaded(void)
{
    return access("/sys/module/msr_safe", F_OK) == 0;
}

static bool is_foreign(const char *path)
{
    struct stat file;

    return lstat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode);
}

/* Variorum takes the allowlist for unusable unless its mode lets the owner write. And root must get
 * an error from `cat LIST >/dev/cpu/msr_allowlist`, which would change no policy. */
static void set_immutable(const char *path, bool immutable)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int flags = immutable ? FS_IMMUTABLE_FL : 0;

    if (fd >= 0)
        ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

static int remove_file(const char *path)
{
    if (is_foreign(path))
        return 0;
    set_immutable(path, false);
    return unlink(path) && errno != ENOENT ? system_failure("cannot remove %s", path) : 0;
}

/* What file_replace leaves if it is killed. */
static void remove_drafts(void)
{
    AUTO(globfree) glob_t found = {0};

    glob("{" MSR_SAFE_ALLOWLIST "," MSR_SAFE_VERSION "}.??????", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
}

int msr_safe_files_remove(void)
{
    remove_drafts();
    return remove_file(MSR_SAFE_WHITELIST)
               ?: remove_file(MSR_SAFE_ALLOWLIST)
                      ?: remove_file(MSR_SAFE_VERSION);
}

static void update_file(const char *path, const char *content, size_t size)
{
    if (is_foreign(path))
        return;
    if (!file_holds(path, content, size)) {
        remove_drafts();
        set_immutable(path, false);
        /* The old list may be wider than what is granted now. */
        if (file_replace(path, content, size, 0644))
            unlink(path);
    }
    set_immutable(path, true);
}

void msr_safe_files_update(const struct plan *plan)
{
    if (msr_safe_is_loaded() || access(NODE_FOLDER, F_OK)) {
        msr_safe_files_remove();
        return;
    }

    AUTO_FREE char *list = listing_format(plan, NULL);

    update_file(MSR_SAFE_ALLOWLIST, list, strlen(list));
    update_file(MSR_SAFE_VERSION, version, sizeof(version));
    if (symlink(basename(MSR_SAFE_ALLOWLIST), MSR_SAFE_WHITELIST) && errno != EEXIST)
        report_errno(-errno, "warning: cannot make " MSR_SAFE_WHITELIST);
}

bool msr_safe_files_are_right(const struct plan *plan)
{
    if (msr_safe_is_loaded() || access(NODE_FOLDER, F_OK) || is_foreign(MSR_SAFE_ALLOWLIST))
        return true;

    AUTO_FREE char *list = listing_format(plan, NULL);

    return file_holds(MSR_SAFE_ALLOWLIST, list, strlen(list)) &&
           access(MSR_SAFE_WHITELIST, F_OK) == 0 && access(MSR_SAFE_VERSION, F_OK) == 0;
}
