/* Reports who has the device open, when that keeps `unload` from going ahead. */
#include "gate/internal.h"
#include "gate/lifecycle.h"

#include "util/account.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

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

static void report_processes(void)
{
    long reported = 0;
    glob_t found;

    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        long pid = strtol(found.gl_pathv[i] + sizeof("/proc"), NULL, 10);
        struct statx node;

        /* Cached attributes will do. Asking a user's stalled file system would hang `unload`. */
        if (pid == reported ||
            statx(AT_FDCWD, found.gl_pathv[i], AT_STATX_DONT_SYNC, STATX_TYPE, &node) ||
            !S_ISCHR(node.stx_mode) || node.stx_rdev_major != MSR_DEVICE_MAJOR)
            continue;
        AUTO_FREE char *path = xasprintf("/proc/%ld/comm", pid);
        AUTO_FREE char *command = file_first_line(path);
        notice("process %ld (%s) holds the msr device", pid, command ? command : "?");
        reported = pid;
    }
    globfree(&found);
}

void report_holders(const struct gate *gate)
{
    report_openers(gate);
    report_processes();
}
