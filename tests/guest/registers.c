/* The driver's system calls, written apart from the product's, and its tracepoint. */
#include "harness.h"

#include <asm/msr.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#define TRACING "/sys/kernel/tracing"

int open_msr(unsigned cpu)
{
    char path[32];

    snprintf(path, sizeof(path), "/dev/cpu/%u/msr", cpu);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    assert_fails(fd, 0);
    return fd;
}

int pread_msr(int fd, uint32_t msr, uint64_t *value)
{
    return pread(fd, value, sizeof(*value), msr) < 0 ? -1 : 0;
}

int pwrite_msr(int fd, uint32_t msr, uint64_t value)
{
    return pwrite(fd, &value, sizeof(value), msr) < 0 ? -1 : 0;
}

int ioctl_msr(int fd, uint32_t msr, uint64_t value)
{
    uint32_t registers[8] = {(uint32_t)value, msr, (uint32_t)(value >> 32)};

    return ioctl(fd, X86_IOC_WRMSR_REGS, registers);
}

void trace_writes(uint32_t msr)
{
    char filter[32];

    if (access(TRACING "/trace", F_OK))
        assert_fails(mount("tracefs", TRACING, "tracefs", 0, NULL), 0);
    snprintf(filter, sizeof(filter), "msr == %#x", msr);
    write_file(TRACING "/events/msr/write_msr/filter", filter);
    write_file(TRACING "/events/msr/write_msr/enable", "1");
    write_file(TRACING "/trace", "");
}

unsigned traced_writes(uint32_t msr, uint64_t value)
{
    char event[64];
    unsigned count = 0;

    snprintf(event, sizeof(event), "write_msr: %x, value %" PRIx64 "\n", msr, value);
    for (const char *at = shell_output("cat " TRACING "/trace"); (at = strstr(at, event)); at++)
        count++;
    return count;
}
