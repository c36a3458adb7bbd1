#include "gate/perf/watchdog.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/report.h"

#include <fcntl.h>
#include <string.h>

#define SWITCH_PATH "/proc/sys/kernel/nmi_watchdog"
#define CPUS_PATH "/proc/sys/kernel/watchdog_cpumask"
/* This file records that msrgate paused the watchdog. It is created before the watchdog goes off
 * and removed after it is on again, so a killed command never loses the former setting. It is
 * empty, because an empty file can be created even when /run is full. It lies outside
 * RUN_DIRECTORY, because it must outlast an `unload` that could not turn the watchdog on. */
#define PAUSED_PATH RUN_DIRECTORY ".watchdog-paused"

bool watchdog_is_on(void)
{
    AUTO_FREE char *setting = file_first_line(SWITCH_PATH);

    return setting && strcmp(setting, "0") != 0;
}

bool watchdog_is_paused(void)
{
    return access(PAUSED_PATH, F_OK) == 0;
}

static bool write_setting(int fd, const char *text)
{
    return fd >= 0 && pwrite(fd, text, strlen(text), 0) >= 0;
}

int watchdog_pause(void)
{
    if (!watchdog_is_on())
        return 0;
    /* The setting is opened first, so that no pause is recorded if it is read-only. */
    AUTO_CLOSE int setting = open(SWITCH_PATH, O_WRONLY | O_CLOEXEC);
    if (setting < 0)
        return system_failure("warning: cannot pause the NMI watchdog: %s", SWITCH_PATH);
    AUTO_CLOSE int record = open(PAUSED_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (record < 0)
        return system_failure("warning: cannot pause the NMI watchdog: %s", PAUSED_PATH);
    if (!write_setting(setting, "0"))
        return system_failure("warning: cannot pause the NMI watchdog: %s", SWITCH_PATH);
    notice("paused the NMI watchdog, which would take a counter; "
           "it resumes when no grant can program counters");
    return 0;
}

int watchdog_resume(void)
{
    if (!watchdog_is_paused())
        return 0;
    AUTO_CLOSE int setting = open(SWITCH_PATH, O_WRONLY | O_CLOEXEC);
    if (!write_setting(setting, "1"))
        return system_failure("warning: the NMI watchdog stays paused: %s", SWITCH_PATH);
    notice("resumed the NMI watchdog");
    return unlink(PAUSED_PATH) ? system_failure("cannot remove %s", PAUSED_PATH) : 0;
}

/* The kernel restarts the watchdog at any write to the watchdog's list of CPUs. Turning it off and
 * on would take two writes, and if we were killed between them it would stay off. */
int watchdog_restart(void)
{
    if (!watchdog_is_on())
        return 0;
    AUTO_FREE char *cpus = file_first_line(CPUS_PATH);
    AUTO_CLOSE int setting = open(CPUS_PATH, O_WRONLY | O_CLOEXEC);
    if (!cpus || !write_setting(setting, cpus))
        return system_failure("warning: cannot restart the NMI watchdog: %s", CPUS_PATH);
    return 0;
}
