#include "cgroups.h"

#include "harness.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

void mount_cgroups(void)
{
    if (access(HIERARCHY "/cgroup.procs", F_OK))
        assert_fails(mount("cgroup2", HIERARCHY, "cgroup2", 0, NULL), 0);
}

void enter_cgroup(const char *path)
{
    char file[PATH_MAX];

    snprintf(file, sizeof(file), HIERARCHY "%s/cgroup.procs", path);
    for (char *slash = file + strlen(HIERARCHY); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(file, 0755);
        *slash = '/';
    }
    write_file(file, "0");
}

int try_open_in(const char *path, uid_t user, unsigned cpu)
{
    char node[32];

    snprintf(node, sizeof(node), "/dev/cpu/%u/msr", cpu);
    enter_cgroup(path);
    assert_fails(setegid(user == ALICE || user == BOB ? PERF_GID : user), 0);
    assert_fails(seteuid(user), 0);
    const int fd = open(node, O_RDWR | O_CLOEXEC), error = errno;

    assert_fails(seteuid(0), 0);
    assert_fails(setegid(0), 0);
    enter_cgroup("");
    errno = error;
    return fd;
}

int open_in(const char *path, uid_t user, unsigned cpu)
{
    const int fd = try_open_in(path, user, cpu);

    assert_fails(fd, 0);
    return fd;
}
