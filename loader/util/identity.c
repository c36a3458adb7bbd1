#include "util/identity.h"

#include "util/memory.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

struct identity identity_of_self(void)
{
    int count = getgroups(0, NULL);
    struct identity self = {.uid = geteuid(),
                            .groups = xcalloc((size_t)count + 1, sizeof(uint32_t))};

    self.groups[0] = getegid();
    self.group_count = 1 + (size_t)getgroups(count, self.groups + 1);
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
