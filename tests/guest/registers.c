/* The driver's system calls, written apart from the product's. */
#include "harness.h"

#include <asm/msr.h>
#include <stdio.h>
#include <sys/ioctl.h>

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
