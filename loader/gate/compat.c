/* Proves that the gate refuses 32-bit ioctls. Kernels send them through one of two hooks, and the
 * older ones have only the first. One that passed neither would reach every register. */
#include "gate/internal.h"

#include "util/memory.h"
#include "util/report.h"

#include <asm/msr.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define I386_IOCTL 54
#define X32_IOCTL (0x40000000 + 514)

static sigjmp_buf no_emulation;

static void leave_call(int signal)
{
    siglongjmp(no_emulation, signal);
}

/* These return the call's errno, which is ENOSYS if the kernel takes no such calls. The argument is
 * NULL, so a call that got past the gate would end in EFAULT and reach no register. */

static int i386_ioctl(int fd, uint32_t command)
{
    /* Without IA32 emulation the instruction itself faults. */
    if (sigsetjmp(no_emulation, true))
        return ENOSYS;
    int result = I386_IOCTL;

    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(fd), "c"(command), "d"(0)
                     : "r8", "r9", "r10", "r11", "memory");
    return -result;
}

static int x32_ioctl(int fd, uint32_t command)
{
    return syscall(X32_IOCTL, fd, command, NULL) < 0 ? errno : 0;
}

static const struct {
    const char *what;
    int (*call)(int fd, uint32_t command);
    uint32_t command;
} probes[] = {
    {"a 32-bit ioctl that reads", i386_ioctl, X86_IOC_RDMSR_REGS},
    {"a 32-bit ioctl that writes", i386_ioctl, X86_IOC_WRMSR_REGS},
    {"an x32 ioctl that reads", x32_ioctl, X86_IOC_RDMSR_REGS},
    {"an x32 ioctl that writes", x32_ioctl, X86_IOC_WRMSR_REGS},
};

int prove_32_bit_ioctls_refused(int fd, const volatile uint32_t *refusals)
{
    sigset_t fault;

    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    if (signal(SIGSEGV, leave_call) == SIG_ERR || sigprocmask(SIG_UNBLOCK, &fault, NULL))
        return system_failure("self-test: cannot catch SIGSEGV");
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        uint32_t before = *refusals;
        int result = probes[i].call(fd, probes[i].command);

        if (result != ENOSYS && (result != EOPNOTSUPP || *refusals == before))
            return failure(-EIO, "self-test: the gate did not refuse %s, which gave '%s'",
                           probes[i].what, strerror(result));
    }
    return 0;
}
