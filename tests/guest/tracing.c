/* Seeing writes that QEMU drops, through the kernel's tracing. */
#include "ioctl_trace.h"

#include "harness.h"
#include "util/cleanup.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>

#define TRACING "/sys/kernel/tracing"
#define PROBE TRACING "/events/kprobes/msr_ioctl"

static void mount_tracing(void)
{
    if (access(TRACING "/trace", F_OK))
        assert_fails(mount("tracefs", TRACING, "tracefs", 0, NULL), 0);
}

static unsigned count_traced(const char *event)
{
    AUTO_FCLOSE FILE *trace = fopen(TRACING "/trace", "re");
    char line[256];
    unsigned count = 0;

    assert_non_null(trace);
    while (fgets(line, sizeof(line), trace))
        count += strstr(line, event) != NULL;
    return count;
}

void trace_writes(uint32_t msr)
{
    char filter[32];

    mount_tracing();
    snprintf(filter, sizeof(filter), "msr == %#x", msr);
    write_file(TRACING "/events/msr/write_msr/filter", filter);
    write_file(TRACING "/events/msr/write_msr/enable", "1");
    write_file(TRACING "/trace", "");
}

unsigned traced_writes(uint32_t msr, uint64_t value)
{
    char event[64];

    snprintf(event, sizeof(event), "write_msr: %x, value %" PRIx64 "\n", msr, value);
    return count_traced(event);
}

void trace_ioctls(void)
{
    mount_tracing();
    if (access(PROBE, F_OK)) {
        assert_shell("echo 'p:msr_ioctl wrmsr_safe_regs_on_cpu msr=+4($arg2):x32 "
                     "high=+8($arg2):x32 low=+0($arg2):x32' >>" TRACING "/kprobe_events");
        write_file(PROBE "/enable", "1");
    }
    write_file(TRACING "/trace", "");
}

unsigned traced_ioctls(uint32_t msr, uint64_t value)
{
    char event[64];

    snprintf(event, sizeof(event), "msr=0x%x high=0x%x low=0x%x\n", msr, (uint32_t)(value >> 32),
             (uint32_t)value);
    return count_traced(event);
}
