/* Who has the device open. That keeps `unload` from going ahead, and the gate from going idle. */
#include "gate/internal.h"
#include "gate/lifecycle.h"

#include "bpf/ask.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define EVERY_DESCRIPTOR "/proc/[0-9]*/fd/*"
#define FIRST_PID_NAMESPACE 0xeffffffc /* the number of its inode */

/* Lists the users who opened the confined descriptors. Unlike a search of /proc, this also finds a
 * descriptor that no process holds, such as one on its way through a socket. */
static void report_openers(const struct gate *gate)
{
    struct user_record user;
    uint32_t uid;

    for (const uint32_t *previous = NULL;
         bpf_map_get_next_key(gate->maps[MAP_USERS], previous, &uid) == 0; previous = &uid) {
        if (bpf_map_lookup_elem(gate->maps[MAP_USERS], &uid, &user) || !user.holds)
            continue;
        AUTO_FREE char *name = account_name(SUBJECT_USER, uid);
        notice("user %s (uid %u) opened %" PRIu64 " confined descriptor%s", name, uid,
               (uint64_t)user.holds, user.holds == 1 ? "" : "s");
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

/* Only the gate knows who opened it, and it answers a question only on a confined descriptor. */
static bool may_be_confined(const char *path)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, process_of(path), 0);
    AUTO_CLOSE int copy =
        (int)syscall(SYS_pidfd_getfd, process, strtol(basename(path), NULL, 10), 0);

    return copy < 0 || msr_ask(copy, ASK_COUNTER_STATE, 0) != -ENOTTY;
}

bool has_unrecorded_holder(void)
{
    AUTO(globfree) glob_t found = {0};
    struct stat first;

    /* In a container, /proc would not show every process. */
    if (stat("/proc/self/ns/pid", &first) || first.st_ino != FIRST_PID_NAMESPACE ||
        glob(EVERY_DESCRIPTOR, GLOB_NOSORT, NULL, &found))
        return true;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (leads_to_device(found.gl_pathv[i]) && may_be_confined(found.gl_pathv[i]))
            return true;
    }
    return false;
}

void report_holders(const struct gate *gate)
{
    report_openers(gate);
    report_processes();
}
