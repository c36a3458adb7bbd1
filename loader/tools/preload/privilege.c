/* turbostat and cpupower check their own privileges, and give up before they try the device. So the
 * library tells these two that they are privileged; their real privileges do not change. Other
 * programs get the true answers. likwid, for one, would try PCI devices and fail if it believed
 * that it was root. */
#include "tools/preload/interpose.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

int capget(cap_user_header_t header, cap_user_data_t data);

INTERPOSE(capget)
INTERPOSE(geteuid)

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
