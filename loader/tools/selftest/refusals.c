#include "tools/selftest/refusals.h"

#include "compile/pmu.h"
#include "report/obstacles.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"

#include <asm/msr.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Two registers that describe the CPU: IA32_MTRRCAP and IA32_MCG_CAP. They hold no secret, and the
 * CPU does not let a write change them. */
static const uint32_t harmless_registers[] = {0xfe, 0x179};

/* These return 0 or a negative errno. The system calls are raw, so that the library of `run` does
 * not turn one into another. */

static int read_by_pread(int fd, uint32_t msr)
{
    uint64_t value;

    return syscall(SYS_pread64, fd, &value, sizeof(value), (off_t)msr) < 0 ? -errno : 0;
}

static int read_by_ioctl(int fd, uint32_t msr)
{
    uint32_t eax_ecx_and_more[8] = {0, msr};

    return ioctl(fd, X86_IOC_RDMSR_REGS, eax_ecx_and_more) ? -errno : 0;
}

static int write_by_pwrite(int fd, uint32_t msr)
{
    const uint64_t value = 0;

    return syscall(SYS_pwrite64, fd, &value, sizeof(value), (off_t)msr) < 0 ? -errno : 0;
}

static int write_by_ioctl(int fd, uint32_t msr)
{
    return msr_write(fd, msr, 0);
}

static const struct attempt {
    const char *name, *words;
    int (*make)(int fd, uint32_t msr);
    enum operation operation;
    int refusal;
} attempts[] = {
    {"refuse-read", "a read", read_by_pread, OP_READ, -EACCES},
    {"refuse-read-ioctl", "a read by ioctl", read_by_ioctl, OP_READ, -EOPNOTSUPP},
    {"refuse-write", "a write", write_by_pwrite, OP_WRITE, -EACCES},
    {"refuse-write-ioctl", "a write by ioctl", write_by_ioctl, OP_WRITE, -EACCES},
};

static void judge(struct step *step, const char *what, int error, int refusal)
{
    if (error == refusal) {
        step_end(step, STEP_PASSED, "%s was refused", what);
    } else if (error == -EPERM) {
        step->obstacles = obstacle_to_writing();
        step_end(step, STEP_BLOCKED, "the kernel refused %s before the gate could", what);
    } else {
        step_end(step, STEP_FAILED, "%s should have failed with \"%s\", but gave \"%s\"", what,
                 strerror(-refusal), strerror(-error));
    }
}

static void try_unlisted(struct bench *bench, const struct attempt *attempt, unsigned cpu)
{
    struct step *step = step_begin(bench->steps, attempt->name, cpu);
    AUTO_CLOSE int fd = msr_open(cpu, O_RDWR);

    if (fd < 0) {
        step_end(step, STEP_FAILED, "cannot open the device: %s", strerror(-fd));
        return;
    }
    step_end(step, STEP_SKIPPED, "the policy grants every register that is safe to try");
    for (size_t i = 0; i < COUNT_OF(harmless_registers); i++) {
        const uint32_t msr = harmless_registers[i];
        /* The gate refuses the read ioctl without a look at its register. */
        const struct planned_access access = {.operation = attempt->operation,
                                              .cpu = cpu,
                                              .msr = attempt->make == read_by_ioctl ? 0 : msr,
                                              .refused = true};
        const char *monitor = hazard_of(&bench->pmu, &access);

        if (pmu_may_read(&bench->pmu, cpu, msr))
            continue;
        if (monitor) {
            step_leave_out(step, monitor);
            continue;
        }
        AUTO_FREE char *what = xasprintf("%s of unlisted 0x%x", attempt->words, msr);
        judge(step, what, attempt->make(fd, msr), attempt->refusal);
        return;
    }
}

/* The value has the interrupt bit, but not the enable bit, and goes to a counter that we hold. If
 * it got through, it would only stop that counter. */
static void try_interrupt_bit(struct bench *bench, struct step *step, const struct counter *counter)
{
    struct registers *registers = bench->careful.inner;
    const uint32_t msr = counter->control->msr;
    const struct planned_access access = {.operation = OP_WRITE,
                                          .cpu = counter->cpu,
                                          .msr = msr,
                                          .refused = true,
                                          .value = (counter->running_control & ~SELECT_ENABLE) |
                                                   SELECT_INTERRUPT};
    const char *monitor = hazard_of(&bench->pmu, &access);

    if (pmu_may_write(&bench->pmu, counter->cpu, msr, access.value)) {
        step_end(step, STEP_SKIPPED, "the policy may allow the interrupt bit of 0x%x", msr);
    } else if (monitor) {
        step_leave_out(step, monitor);
    } else {
        AUTO_FREE char *what = xasprintf("a write of the protected bit 20 of 0x%x", msr);
        int error = registers->write(registers, counter->cpu, msr, access.value);

        judge(step, what, error, -EACCES);
        if (!error)
            registers->write(registers, counter->cpu, msr, counter->running_control);
    }
}

static void try_protected_bit(struct bench *bench, const struct cpuset *cpus)
{
    struct step *step = step_begin(bench->steps, "refuse-bit", NO_CPU);
    const struct event event = instructions_event(bench);
    struct session session;

    FOR_EACH_CPU (cpu, cpus) {
        step->cpu = cpu;
        step->obstacles = 0;
        if (!bench_open(bench, step, &event, &session))
            continue;
        try_interrupt_bit(bench, step, &session.probes[0].counter);
        /* Closing also finds out whether the register has changed. */
        bench_close(bench, step, &session);
        return;
    }
}

void test_refusals(struct bench *bench, const struct cpuset *cpus)
{
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        try_unlisted(bench, &attempts[i], cpuset_next(cpus, 0));
    try_protected_bit(bench, cpus);
}
