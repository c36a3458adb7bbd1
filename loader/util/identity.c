#include "util/identity.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's fixed inode numbers for the initial namespaces. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_CGROUP_NAMESPACE 0xeffffffbU
#define VERSION_2_LINE "0::"

static bool in_other_namespace(const char *link, ino_t initial)
{
    struct stat space;

    return stat(link, &space) == 0 && space.st_ino != initial;
}

static bool in_user_namespace(void)
{
    return in_other_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE);
}

static bool in_cgroup_namespace(void)
{
    return in_other_namespace("/proc/self/ns/cgroup", INITIAL_CGROUP_NAMESPACE);
}

bool process_is_in_disguise(void)
{
    return in_user_namespace() || in_cgroup_namespace();
}

bool process_holds(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, held) == 0 &&
           held[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability) &&
           !in_user_namespace();
}

bool process_is_root(void)
{
    return geteuid() == 0 && process_holds(CAP_SYS_RAWIO);
}

static void read_own_cgroup(char path[CGROUP_PATH_SIZE])
{
    AUTO_FCLOSE FILE *list = fopen("/proc/self/cgroup", "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    while (list && getline(&line, &capacity, list) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, VERSION_2_LINE, strlen(VERSION_2_LINE)) == 0)
            snprintf(path, CGROUP_PATH_SIZE, "%s", line + strlen(VERSION_2_LINE));
    }
}

struct identity identity_of_self(void)
{
    int count = getgroups(0, NULL);
    struct identity self = {.uid = geteuid(),
                            .groups = xcalloc((size_t)count + 1, sizeof(uint32_t))};

    self.groups[0] = getegid();
    self.group_count = 1 + (size_t)getgroups(count, self.groups + 1);
    self.confined_root = self.uid == 0 && !process_is_root();
    if (!in_cgroup_namespace())
        read_own_cgroup(self.cgroup);
    return self;
}

struct identity identity_of_user(uint32_t uid)
{
    const struct passwd *user = getpwuid(uid);
    int count = NGROUPS_MAX + 1;
    struct identity who = {.uid = uid, .groups = xcalloc((size_t)count, sizeof(uint32_t))};

    if (user && getgrouplist(user->pw_name, user->pw_gid, who.groups, &count) >= 0)
        who.group_count = (size_t)count;
    return who;
}

void identity_free(struct identity *who)
{
    free(who->groups);
    *who = (struct identity){0};
}
