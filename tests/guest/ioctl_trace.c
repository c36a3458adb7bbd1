#include "ioctl_trace.h"

#include "harness.h"
#include "util/cleanup.h"

#include <string.h>
#include <sys/mount.h>

#define TRACING "/sys/kernel/tracing"
#define PROBE TRACING "/events/kprobes/msr_ioctl"

void trace_ioctls(void)
{
    if (access(TRACING "/trace", F_OK))
        assert_fails(mount("tracefs", TRACING, "tracefs", 0, NULL), 0);
    if (access(PROBE, F_OK)) {
        assert_shell("echo 'p:msr_ioctl wrmsr_safe_regs_on_cpu msr=+4($arg2):x32 "
                     "high=+8($arg2):x32 low=+0($arg2):x32' >>" TRACING "/kprobe_events");
        write_file(PROBE "/enable", "1");
    }
    write_file(TRACING "/trace", "");
}

unsigned traced_ioctls(uint32_t msr, uint64_t value)
{
    AUTO_FCLOSE FILE *trace = fopen(TRACING "/trace", "re");
    char event[64], line[256];
    unsigned count = 0;

    assert_non_null(trace);
    snprintf(event, sizeof(event), "msr=0x%x high=0x%x low=0x%x\n", msr, (uint32_t)(value >> 32),
             (uint32_t)value);
    while (fgets(line, sizeof(line), trace))
        count += strstr(line, event) != NULL;
    return count;
}
