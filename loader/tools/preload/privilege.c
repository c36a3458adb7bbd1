/* Some tools check their own privileges, and give up before they try the device. The library tells
 * them what they want to hear; their real privileges do not change. It does so unasked only for
 * turbostat and cpupower. likwid, for one, would try PCI devices and fail if it believed that it
 * was root. */
#include "tools/preload/privilege.h"

#include "tools/preload/interpose.h"
#include "tools/preload/protocol.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RAWIO (1ULL << CAP_SYS_RAWIO)
#define EVERY_CAPABILITY ((2ULL << CAP_LAST_CAP) - 1)

int capget(cap_user_header_t header, cap_user_data_t data);

INTERPOSE(syscall)
INTERPOSE(getpriority)
INTERPOSE(setpriority)

/* Sites keep several builds side by side, as in turbostat-6.12. */
static bool program_is(const char *name)
{
    return strncmp(program_invocation_short_name, name, strlen(name)) == 0;
}

/* Another library's constructor may ask before ours has run. msrgate's own commands must report
 * what the gate sees, so they get the truth. */
enum pretence pretence(void)
{
    static _Atomic enum pretence known;
    enum pretence found = known;

    if (found != NOT_READ_YET)
        return found;

    const char *word = getenv(PRETEND_VARIABLE);

    if (!word || strcmp(program_invocation_short_name, "msrgate") == 0)
        found = NOTHING;
    else
        found = strcmp(word, "root") == 0 ? PRETEND_ROOT : PRETEND_RAWIO;
    known = found;
    return found;
}

/* Before the tool can clear its environment. */
__attribute__((constructor)) static void read_pretence(void)
{
    pretence();
}

uint64_t pretended_capabilities(void)
{
    if (pretence() == PRETEND_ROOT)
        return EVERY_CAPABILITY;
    return pretence() == PRETEND_RAWIO || program_is("turbostat") ? RAWIO : 0;
}

EXPORT int capget(cap_user_header_t header, cap_user_data_t data)
{
    uint64_t added = pretended_capabilities();

    if (NEXT(syscall)(SYS_capget, header, data))
        return -1;
    if (!added || !data || (header->pid && header->pid != getpid() && header->pid != gettid()))
        return 0;
    for (int word = header->version == _LINUX_CAPABILITY_VERSION_1 ? 1 : 2; word--; data++) {
        data->effective |= (uint32_t)added;
        data->permitted |= (uint32_t)added;
        added >>= 32;
    }
    return 0;
}

EXPORT uid_t getuid(void)
{
    return pretence() == PRETEND_ROOT ? 0 : (uid_t)NEXT(syscall)(SYS_getuid);
}

EXPORT uid_t geteuid(void)
{
    if (pretence() == PRETEND_ROOT || program_is("cpupower"))
        return 0;
    return (uid_t)NEXT(syscall)(SYS_geteuid);
}

EXPORT int getresuid(uid_t *ruid, uid_t *euid, uid_t *suid)
{
    if (NEXT(syscall)(SYS_getresuid, ruid, euid, suid))
        return -1;
    if (pretence() == PRETEND_ROOT)
        *ruid = *euid = *suid = 0;
    return 0;
}

EXPORT long syscall(long sysno, ...)
{
    void *word[6];
    va_list rest;

    va_start(rest, sysno);
#pragma GCC unroll 6
    for (size_t i = 0; i < 6; i++)
        word[i] = va_arg(rest, void *);
    va_end(rest);
    switch (sysno) {
    case SYS_capget:
        return capget(word[0], word[1]);
    case SYS_getuid:
        return getuid();
    case SYS_geteuid:
        return geteuid();
    case SYS_getresuid:
        return getresuid(word[0], word[1], word[2]);
    default:
        return NEXT(syscall)(sysno, word[0], word[1], word[2], word[3], word[4], word[5]);
    }
}

/* To sample at intervals, some versions of turbostat raise their own priority, and exit unless they
 * then read it back. */
static bool has_pretended_priority;
static int pretended_priority;

EXPORT int setpriority(__priority_which_t which, id_t who, int priority)
{
    int result = NEXT(setpriority)(which, who, priority);

    if (which != PRIO_PROCESS || who != 0 || !program_is("turbostat"))
        return result;
    has_pretended_priority = result != 0 && errno == EACCES;
    pretended_priority = priority;
    return has_pretended_priority ? 0 : result;
}

EXPORT int getpriority(__priority_which_t which, id_t who)
{
    if (has_pretended_priority && which == PRIO_PROCESS && who == 0)
        return pretended_priority;
    return NEXT(getpriority)(which, who);
}
