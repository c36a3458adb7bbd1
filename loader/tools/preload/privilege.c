/* turbostat and cpupower check their own privileges, and give up before they try the device. So the
 * library tells these two that they are privileged; their real privileges do not change. Other
 * programs get the true answers. likwid, for one, would try PCI devices and fail if it believed
 * that it was root. */
#include "tools/preload/interpose.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

int capget(cap_user_header_t header, cap_user_data_t data);

INTERPOSE(capget)
INTERPOSE(geteuid)
INTERPOSE(getpriority)
INTERPOSE(setpriority)

/* Sites keep several builds side by side, as in turbostat-6.12. */
static bool program_is(const char *name)
{
    return strncmp(program_invocation_short_name, name, strlen(name)) == 0;
}

EXPORT int capget(cap_user_header_t header, cap_user_data_t data)
{
    int result = NEXT(capget)(header, data);

    if (result == 0 && data && header->pid == 0 && program_is("turbostat"))
        data[CAP_TO_INDEX(CAP_SYS_RAWIO)].effective |= CAP_TO_MASK(CAP_SYS_RAWIO);
    return result;
}

EXPORT uid_t geteuid(void)
{
    return program_is("cpupower") ? 0 : NEXT(geteuid)();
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
