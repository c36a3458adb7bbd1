/* Who has the device open. That keeps `unload` from going ahead, and the gate from going idle. */
#include "gate/internal.h"
#include "gate/lifecycle.h"

#include "bpf/ask.h"
#include "gate/users.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/identity.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/report.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define EVERY_DESCRIPTOR "/proc/[0-9]*/fd/*"
#define FIRST_PID_NAMESPACE 0xeffffffc /* the number of its inode */

/* Lists the users who opened the confined descriptors. Unlike a search of /proc, this also finds a
 * descriptor that no process holds, such as one on its way through a socket. */
static void report_openers(const struct gate *gate)
{
    AUTO_FREE struct known_user *users = NULL;
    size_t count = 0;

    gate_read_users(gate, &users, &count);
    for (size_t i = 0; i < count; i++) {
        const uint64_t holds = users[i].record.holds;

        if (!holds)
            continue;
        AUTO_FREE char *name = account_name(SUBJECT_USER, users[i].uid);
        notice("user %s (uid %u) opened %" PRIu64 " confined descriptor%s", name, users[i].uid,
               holds, holds == 1 ? "" : "s");
    }
}

/* Cached attributes will do. Asking a user's stalled file system would hang the command. */
static bool leads_to_device(const char *path)
{
    struct statx node;

    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &node) == 0 &&
           S_ISCHR(node.stx_mode) && node.stx_rdev_major == MSR_DEVICE_MAJOR;
}

static long process_of(const char *path)
{
    return strtol(path + sizeof("/proc"), NULL, 10);
}

static void report_processes(void)
{
    AUTO(globfree) glob_t found = {0};
    long reported = 0;

    glob(EVERY_DESCRIPTOR, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const long pid = process_of(found.gl_pathv[i]);

        if (pid == reported || !leads_to_device(found.gl_pathv[i]))
            continue;
        AUTO_FREE char *path = xasprintf("/proc/%ld/comm", pid);
        AUTO_FREE char *command = file_first_line(path);
        notice("process %ld (%s) holds the msr device", pid, command ? command : "?");
        reported = pid;
    }
}

/* Only the gate knows who opened it, and it answers a question only on a confined descriptor. An
 * O_PATH descriptor, which any user can get, takes no call at all. */
static bool may_be_confined(const char *path, unsigned long *unconfined)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, process_of(path), 0);
    AUTO_CLOSE int copy =
        (int)syscall(SYS_pidfd_getfd, process, strtol(basename(path), NULL, 10), 0);
    const int answer = copy < 0 ? 0 : msr_ask(copy, ASK_COUNTER_STATE, 0);

    *unconfined += answer == -ENOTTY;
    return answer != -ENOTTY && answer != -EBADF;
}

/* Threads mostly share their process's table of descriptors, and only that one can be asked. */
static bool thread_holds_confined(const char *folder, unsigned long *unconfined)
{
    const long process = process_of(folder), thread = strtol(basename(folder), NULL, 10);
    AUTO_FREE char *pattern = xasprintf("%s/fd/*", folder);
    AUTO(globfree) glob_t found = {0};

    if (thread != process && syscall(SYS_kcmp, process, thread, KCMP_FILES, 0, 0) == 0)
        return false;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE)
        return true;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (leads_to_device(found.gl_pathv[i]) &&
            (thread != process || may_be_confined(found.gl_pathv[i], unconfined)))
            return true;
    }
    return false;
}

/* Each open file holds the module, also one that is in a socket or an io_uring, and in no table. A
 * driver that is built in has no such count. */
static unsigned long files_of_driver(void)
{
    AUTO_FREE char *count = file_first_line("/sys/module/msr/refcnt");

    return count ? strtoul(count, NULL, 10) : 0;
}

/* A container's /proc leaves processes out, and without these capabilities their descriptors would
 * look like none of the device's. */
static bool sees_every_descriptor(void)
{
    struct stat space;

    return stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == FIRST_PID_NAMESPACE &&
           process_holds(CAP_SYS_PTRACE) && process_holds(CAP_DAC_OVERRIDE);
}

bool has_unrecorded_holder(void)
{
    AUTO(globfree) glob_t threads = {0};
    unsigned long unconfined = 0;

    if (!sees_every_descriptor() || glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &threads))
        return true;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        if (thread_holds_confined(threads.gl_pathv[i], &unconfined))
            return true;
    }
    return files_of_driver() > unconfined;
}

void report_holders(const struct gate *gate)
{
    report_openers(gate);
    report_processes();
}
