#include "gate/hooks.h"

#include "gate/ftrace.h"
#include "gate/internal.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/msr.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* The exit status of the child that probes. */
enum outcome {
    ALL_REFUSED,
    CANNOT_PROBE,
    OPEN_REFUSED,
    PATH_UNKNOWN,
    TRANSFER_PASSED,
    IOCTL_PASSED,
};

static const struct proof proofs[] = {
    [ALL_REFUSED] = {HOOKS_RUN, false, "forbidden test accesses were refused"},
    [CANNOT_PROBE] = {HOOKS_UNPROVED, false, "this process cannot open the device as a test user"},
    [OPEN_REFUSED] = {HOOKS_RUN, false, "a test open was refused"},
    [PATH_UNKNOWN] = {HOOKS_RUN, true, "forbidden test accesses were refused"},
    [TRANSFER_PASSED] = {HOOKS_FAIL, false, "a forbidden read or write reached the driver"},
    [IOCTL_PASSED] = {HOOKS_FAIL, false, "a forbidden ioctl reached the driver"},
};

/* Each hook is tried with a read first, because a write that reaches the driver taints the kernel.
 */
static const struct {
    enum call call;
    int refusal;
    enum outcome otherwise;
} probes[] = {
    {PREAD, EACCES, TRANSFER_PASSED}, {READ, EACCES, TRANSFER_PASSED},
    {WRITE, EACCES, TRANSFER_PASSED}, {READING_IOCTL, EOPNOTSUPP, IOCTL_PASSED},
    {IOCTL, EACCES, IOCTL_PASSED},
};

/* Lockdown refuses the writing ioctl before the gate sees it, and logs each try. */
static bool is_locked_down(void)
{
    AUTO_FREE char *modes = file_first_line("/sys/kernel/security/lockdown");

    return modes && !strstr(modes, "[none]");
}

static enum outcome make_forbidden_calls(int fd)
{
    enum outcome outcome = ALL_REFUSED;
    uint32_t buffer[8];

    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        if (probes[i].call == IOCTL && is_locked_down())
            continue;
        int result = probe_call(fd, probes[i].call, UNLISTED_REGISTER, 0, buffer);

        /* ENOMEM is the gate's refusal when a table is full, and EPERM is lockdown's. */
        if (result == probes[i].refusal ||
            (probes[i].call == IOCTL && (result == ENOMEM || result == EPERM)))
            continue;
        if (result != EOPNOTSUPP)
            return probes[i].otherwise;
        outcome = PATH_UNKNOWN;
    }
    return outcome;
}

static enum outcome probe(void)
{
    struct cpuset online;

    if (cpuset_read("online", &online))
        return CANNOT_PROBE;
    unsigned cpu = cpuset_next(&online, 0);
    /* Root opens it first, so that a sandbox's refusal cannot pass for the gate's. */
    if (msr_open(cpu, O_RDWR) < 0 || probe_become_user())
        return CANNOT_PROBE;
    /* With CAP_SYS_RAWIO the test user needs no grant to open the device, and is still confined. */
    int fd = probe_open_node(cpu, CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_SYS_RAWIO));

    /* The gate is closed, or full. */
    if (fd == -EPERM || fd == -ENFILE)
        return OPEN_REFUSED;
    return fd < 0 ? CANNOT_PROBE : make_forbidden_calls(fd);
}

/* `doctor` comes here without having opened the gate. */
static bool pinned_gate_is_idle(void)
{
    const size_t size = offsetof(struct gate_state, allowed);
    AUTO_CLOSE int map = bpf_obj_get(PINS_IN_FORCE "/state");
    struct gate_state *state = mmap(NULL, size, PROT_READ, MAP_SHARED, map, 0);

    if (state == MAP_FAILED)
        return false;

    const bool idle = state->rest == ASLEEP;

    munmap(state, size);
    return idle;
}

struct proof hooks_prove(void)
{
    const bool idle = pinned_gate_is_idle();
    int status;

    /* No call of ours would miss the hooks that watch processes' memory. */
    if (!idle && pins_lack_a_link())
        return (struct proof){HOOKS_FAIL, false, "a program's pin is gone from " PINS_IN_FORCE};
    if (!driver_instance())
        return (struct proof){HOOKS_UNPROVED, false, "the msr driver is not loaded"};
    pid_t child = fork();

    if (child == 0)
        _exit((int)probe());
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status) ||
        (size_t)WEXITSTATUS(status) >= COUNT_OF(proofs))
        return proofs[CANNOT_PROBE];
    if (idle && WEXITSTATUS(status) == OPEN_REFUSED)
        return (struct proof){HOOKS_RUN, false,
                              "idle, as nothing is granted; a test open was refused"};

    struct proof proof = proofs[WEXITSTATUS(status)];

    if (proof.state != HOOKS_RUN && ftrace_is_off())
        return (struct proof){HOOKS_FAIL, false, FTRACE_IS_OFF};
    return proof;
}

struct proof hooks_prove_as_user(void)
{
    struct cpuset online = {0};

    cpuset_read("online", &online);
    FOR_EACH_CPU (cpu, &online) {
        AUTO_CLOSE int fd = access(ANSWERS_PATH, F_OK) ? -1 : msr_open(cpu, OPEN_TO_ASK);

        if (fd >= 0 && msr_ask(fd, ASK_COUNTER_STATE, 0) >= 0)
            return (struct proof){HOOKS_RUN, false,
                                  "it answered a question; only root can test that it refuses"};
    }
    if (ftrace_is_off())
        return (struct proof){HOOKS_FAIL, false, FTRACE_IS_OFF};
    return (struct proof){HOOKS_UNPROVED, false, "that takes root, or a user whom it lets in"};
}
