#include "util/account.h"

#include "util/memory.h"
#include "util/number.h"
#include "util/report.h"

#include <grp.h>
#include <pwd.h>

int account_id(enum subject_kind kind, const char *name, uint32_t *id)
{
    uint64_t number = 0;
    int error = parse_number(name, SELF_TEST_UID - 1, &number);

    if (error == -EINVAL) {
        const struct group *group = kind == SUBJECT_GROUP ? getgrnam(name) : NULL;
        const struct passwd *user = kind == SUBJECT_GROUP ? NULL : getpwnam(name);

        if (!group && !user)
            return -ENOENT;
        number = group ? group->gr_gid : user->pw_uid;
    } else if (error) {
        return error;
    }
    *id = (uint32_t)number;
    return 0;
}

int account_parse(enum subject_kind kind, const char *name, uint32_t *id)
{
    if (account_id(kind, name, id))
        return failure(BAD_INPUT, "no %s is named '%s'", account_noun(kind), name);
    return 0;
}

const char *account_noun(enum subject_kind kind)
{
    return kind == SUBJECT_GROUP ? "group" : "user";
}

char *account_name(enum subject_kind kind, uint32_t id)
{
    const struct group *group = kind == SUBJECT_GROUP ? getgrgid(id) : NULL;
    const struct passwd *user = kind == SUBJECT_GROUP ? NULL : getpwuid(id);

    if (!group && !user)
        return xasprintf("%u", id);
    return printable(group ? group->gr_name : user->pw_name);
}
