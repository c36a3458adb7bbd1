#include "util/account.h"

#include "util/cleanup.h"
#include "util/directory.h"
#include "util/memory.h"
#include "util/number.h"
#include "util/report.h"

/* NULL: no limit. */
static int *name_time_left;

int account_number(const char *text, uint32_t *id)
{
    uint64_t number = 0;
    int error = parse_number(text, SELF_TEST_UID - 1, &number);

    if (!error)
        *id = (uint32_t)number;
    return error;
}

int account_id(enum subject_kind kind, const char *name, uint32_t *id)
{
    int error = account_number(name, id);

    return error == -EINVAL ? directory_find_id(kind, name, NULL, id) : error;
}

int account_parse(enum subject_kind kind, const char *name, uint32_t *id)
{
    if (account_id(kind, name, id))
        return failure(BAD_INPUT, "no %s is named '%s'", account_noun(kind), name);
    return 0;
}

const char *account_noun(enum subject_kind kind)
{
    if (kind == SUBJECT_CGROUP)
        return "cgroup";
    return kind == SUBJECT_GROUP ? "group" : "user";
}

char *account_name(enum subject_kind kind, uint32_t id)
{
    AUTO_FREE char *name = directory_find_name(kind, id, name_time_left);

    return name ? printable(name) : xasprintf("%u", id);
}

void account_names_limit(int milliseconds)
{
    static int left;

    left = milliseconds;
    name_time_left = &left;
}
