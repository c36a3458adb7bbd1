#include "opener.h"

#include "harness.h"

int open_msr_as(uid_t user, unsigned cpu)
{
    assert_fails(setegid(user == ALICE || user == BOB ? PERF_GID : user), 0);
    assert_fails(seteuid(user), 0);
    int node = open_msr(cpu);
    assert_fails(seteuid(0), 0);
    assert_fails(setegid(0), 0);
    return node;
}
