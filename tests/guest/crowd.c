#include "crowd.h"

#include "scenario.h"
#include "util/msr.h"

#include <grp.h>
#include <sys/resource.h>

void prepare_to_crowd(void)
{
    assert_fails(setgroups(1, &(gid_t){PERF_GID}), 0);
    assert_fails(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1 << 16, 1 << 16}), 0);
}

/* The saved uid stays root's, so that the process can change again. */
int open_as_member(uid_t user)
{
    assert_fails(setresuid(user, user, 0), 0);
    int fd = msr_open(0, O_RDWR);
    assert_fails(setresuid(0, 0, 0), 0);
    return fd;
}

uint64_t used_of(const char *table)
{
    return number_at(element_with(member_at(report("status"), "/0/tables"), "name", table),
                     "/used");
}
