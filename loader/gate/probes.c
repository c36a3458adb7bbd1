#include "gate/probes.h"

#include "bpf/abi.h"
#include "util/msr.h"

#include <asm/msr.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int probe_become_user(void)
{
    return seteuid(SELF_TEST_UID) || prctl(PR_SET_PDEATHSIG, SIGKILL) ? -errno : 0;
}

int probe_open_node(unsigned cpu, uint32_t capabilities)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = capabilities,
         .permitted = CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_SYS_RAWIO)}};

    /* Not EPERM, which callers take for the answer of the driver or the gate. */
    return syscall(SYS_capset, &header, sets) ? -EACCES : msr_open(cpu, O_RDWR);
}

static long make_call(int fd, enum call call, uint32_t msr, uint32_t *buffer)
{
    uint64_t value;

    switch (call) {
    case PREAD:
        return pread(fd, &value, sizeof(value), msr);
    case READ:
        return lseek(fd, msr, SEEK_SET) < 0 ? -1 : read(fd, &value, sizeof(value));
    case PWRITE:
        return pwrite(fd, buffer, sizeof(value), msr);
    case WRITE:
        return lseek(fd, msr, SEEK_SET) < 0 ? -1 : write(fd, buffer, sizeof(value));
    default:
        buffer[1] = msr;
        return ioctl(fd, call == IOCTL ? X86_IOC_WRMSR_REGS : X86_IOC_RDMSR_REGS, buffer);
    }
}

int probe_call(int fd, enum call call, uint32_t msr, uint32_t value, uint32_t buffer[8])
{
    memset(buffer, 0, 8 * sizeof(*buffer));
    buffer[0] = value;
    return make_call(fd, call, msr, buffer) < 0 ? errno : 0;
}
