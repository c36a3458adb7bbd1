#include "util/msr.h"

#include "bpf/ask.h"
#include "util/cleanup.h"

#include <asm/msr.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

int msr_open(unsigned cpu, int flags)
{
    char path[32];

    snprintf(path, sizeof(path), MSR_NODE_FORMAT, cpu);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int msr_read(int fd, uint32_t msr, uint64_t *value)
{
    return pread(fd, value, sizeof(*value), msr) < 0 ? -errno : 0;
}

int msr_write(int fd, uint32_t msr, uint64_t value)
{
    /* eax, ecx, edx, then five that stay zero */
    uint32_t registers[8] = {(uint32_t)value, msr, (uint32_t)(value >> 32)};

    return ioctl(fd, X86_IOC_WRMSR_REGS, registers) ? -errno : 0;
}

int msr_ask(int fd, unsigned question, uintptr_t argument)
{
    if (ioctl(fd, question, argument) == 0)
        return -ENOTTY;
    return errno < ANSWER_BASE ? -errno : errno - ANSWER_BASE;
}

int msr_read_on(unsigned cpu, uint32_t msr, uint64_t *value)
{
    AUTO_CLOSE int fd = msr_open(cpu, O_RDONLY);

    return fd < 0 ? fd : msr_read(fd, msr, value);
}
