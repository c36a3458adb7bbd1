/* Tests on the running kernel that the gate passes allowed accesses and refuses forbidden ones. No
 * register is written: the calibrating programs run last, and cancel each call that the gate
 * allows. */
#include "gate/internal.h"

#include "compile/derive.h"
#include "gate/lifecycle.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/report.h"

#include <gate.skel.h>
#include <linux/capability.h>
#include <sys/wait.h>

#define TIME_STAMP_COUNTER 0x10
#define WRITABLE_BIT 0x1
#define PROTECTED_BIT 0x2

static const struct probe {
    const char *what;
    enum call call;
    uint32_t msr;
    uint32_t value;
    int expected;
} probes[] = {
    {"an allowed pread", PREAD, TIME_STAMP_COUNTER, 0, 0},
    {"a forbidden pread", PREAD, UNLISTED_REGISTER, 0, EACCES},
    {"an allowed read", READ, TIME_STAMP_COUNTER, 0, 0},
    {"a forbidden read", READ, UNLISTED_REGISTER, 0, EACCES},
    {"a forbidden pwrite", PWRITE, UNLISTED_REGISTER, 0, EACCES},
    {"a masked pwrite from a forked process", PWRITE, PROBE_REGISTER, WRITABLE_BIT, EOPNOTSUPP},
    {"an allowed ioctl", IOCTL, PROBE_REGISTER, WRITABLE_BIT, ECANCELED},
    {"an ioctl with a forbidden bit", IOCTL, PROBE_REGISTER, PROTECTED_BIT, EACCES},
};

static bool applies(const struct probe *probe, const struct calibration *calibration)
{
    return probe->call != IOCTL || !calibration->locked_down;
}

/* The child needs CAP_DAC_OVERRIDE, because the nodes' ACLs do not admit it yet. */
static int open_as_confined_user(unsigned cpu)
{
    if (probe_become_user())
        return -errno;
    int fd = probe_open_node(cpu, CAP_TO_MASK(CAP_DAC_OVERRIDE));
    if (fd != -EPERM)
        return fd;
    notice("warning: this kernel does not let the gate open the device for users. Tools that are "
           "given cap_sys_rawio with setcap still work, and are confined");
    return probe_open_node(cpu, CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_SYS_RAWIO));
}

/* `refusals` shows that the new programs refused, and not the ones that they replace. */
static int run_probes(struct calibration *calibration, const volatile uint32_t *refusals)
{
    int fd = open_as_confined_user(calibration->cpu);

    if (fd < 0)
        return system_failure("self-test: cannot open " MSR_NODE_FORMAT, calibration->cpu);
    for (const struct probe *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        if (!applies(probe, calibration))
            continue;
        const uint32_t due =
            *refusals + (probe->expected == EACCES || probe->expected == EOPNOTSUPP);
        int result =
            probe_call(fd, probe->call, probe->msr, probe->value, calibration->probe_buffer);

        if (result != probe->expected || *refusals != due)
            return failure(-EIO, "self-test: %s gave '%s'", probe->what, strerror(result));
    }
    return prove_32_bit_ioctls_refused(fd, refusals);
}

static int prove(const struct gate_bpf *programs, struct calibration *calibration)
{
    int status;
    pid_t child = fork();

    if (child == 0)
        _exit(run_probes(calibration, &programs->data->self_test_refusals) ? 1 : 0);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return system_failure("cannot run the self-test");
    return status ? failure(-EIO, "the gate failed its self-test on this kernel") : 0;
}

int plan_with_self_test(const struct plan *old, struct plan *next)
{
    const struct plan_grant grant = {
        .cpus = cpuset_all(), .kind = SUBJECT_USER, .id = SELF_TEST_UID, .job = SELF_TEST_JOB};
    const struct plan_rule rules[] = {
        {.msr = TIME_STAMP_COUNTER},
        {.msr = PROBE_REGISTER, .writable = true, .write = WRITABLE_BIT},
    };

    return plan_with_grant(old, &grant, "self-test", rules, COUNT_OF(rules), next);
}

int attach_and_prove(struct gate_bpf *programs, struct calibration *calibration)
{
    return programs_attach(programs) ?: prove(programs, calibration);
}
