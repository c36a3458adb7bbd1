#include "plan/image.h"

#include "util/memory.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>

struct identity identity_of_user(uint32_t uid)
{
    const struct passwd *user = getpwuid(uid);
    int count = NGROUPS_MAX + 1;
    struct identity who = {.uid = uid, .groups = xcalloc((size_t)count, sizeof(uint32_t))};

    if (user && getgrouplist(user->pw_name, user->pw_gid, who.groups, &count) >= 0)
        who.group_count = (size_t)count;
    return who;
}
