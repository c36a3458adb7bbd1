#include "stepper.h"

#include "harness.h"
#include "util/memory.h"

#include <linux/bpf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define NO_STEP SIZE_MAX
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define ANY_COMMAND (-1)

static const struct {
    unsigned long long call;
    int bpf_command;
    const char *name;
} step_kinds[] = {
    {SYS_bpf, BPF_MAP_CREATE, "create a map"},
    {SYS_bpf, BPF_MAP_UPDATE_ELEM, "update a map"},
    {SYS_bpf, BPF_MAP_UPDATE_BATCH, "update a map"},
    {SYS_bpf, BPF_MAP_DELETE_ELEM, "delete from a map"},
    {SYS_bpf, BPF_LINK_CREATE, "attach"},
    {SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, "attach"},
    {SYS_bpf, BPF_OBJ_PIN, "pin"},
    {SYS_perf_event_open, ANY_COMMAND, "open a perf event"},
    {SYS_pwrite64, ANY_COMMAND, "change a setting"},
    {SYS_mount, ANY_COMMAND, "mount"},
    {SYS_umount2, ANY_COMMAND, "unmount"},
    {SYS_mkdir, ANY_COMMAND, "make a folder"},
    {SYS_rmdir, ANY_COMMAND, "remove a folder"},
    {SYS_rename, ANY_COMMAND, "rename"},
    {SYS_renameat, ANY_COMMAND, "exchange"},
    {SYS_renameat2, ANY_COMMAND, "exchange"},
    {SYS_unlink, ANY_COMMAND, "unlink"},
    {SYS_unlinkat, ANY_COMMAND, "unlink"},
    {SYS_symlink, ANY_COMMAND, "make a link"},
    {SYS_chmod, ANY_COMMAND, "set permissions"},
    {SYS_setxattr, ANY_COMMAND, "set permissions"},
    {SYS_removexattr, ANY_COMMAND, "set permissions"},
};

static const char *step_name(const struct user_regs_struct *registers)
{
    for (size_t i = 0; i < COUNT_OF(step_kinds); i++) {
        if (step_kinds[i].call == registers->orig_rax &&
            (step_kinds[i].bpf_command == ANY_COMMAND ||
             step_kinds[i].bpf_command == (int)registers->rdi))
            return step_kinds[i].name;
    }
    return NULL;
}

pid_t steps_start(const char *command)
{
    pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl("/bin/sh", "sh", "-c", xasprintf("exec msrgate %s >" STEPPER_OUTPUT " 2>&1", command),
              NULL);
        _exit(127);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_fails(ptrace(PTRACE_SETOPTIONS, child, NULL,
                        PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL),
                 0);
    return child;
}

/* Runs to the next entry to or exit from a system call. False when the process has ended. */
static bool advance(pid_t child, int *status)
{
    for (long signal = 0;; signal = WSTOPSIG(*status) == SIGTRAP ? 0 : WSTOPSIG(*status)) {
        ptrace(PTRACE_SYSCALL, child, NULL, signal);
        assert_int_equal(waitpid(child, status, 0), child);
        if (!WIFSTOPPED(*status) || WSTOPSIG(*status) == SYSCALL_STOP)
            return WIFSTOPPED(*status);
    }
}

const char *steps_next(pid_t child, int *status)
{
    struct user_regs_struct registers;

    while (advance(child, status)) {
        assert_fails(ptrace(PTRACE_GETREGS, child, NULL, &registers), 0);
        bool entering = (long)registers.rax == -ENOSYS;
        if (entering && step_name(&registers))
            return step_name(&registers);
    }
    return NULL;
}

static void replace_call(pid_t child, int error, int *status)
{
    assert_fails(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.orig_rax), -1L), 0);
    assert_true(advance(child, status));
    assert_fails(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.rax), -(long)error), 0);
}

/* An `error` of 0 kills. */
static struct steps trace(const char *command, size_t target, int error)
{
    pid_t child = steps_start(command);
    struct steps steps = {0};

    for (const char *name; (name = steps_next(child, &steps.status));) {
        assert_true(steps.count < MAX_STEPS);
        steps.names[steps.count] = name;
        if (steps.count++ != target)
            continue;
        if (error)
            replace_call(child, error, &steps.status);
        else
            kill(child, SIGKILL);
    }
    return steps;
}

struct steps steps_record(const char *command)
{
    return trace(command, NO_STEP, 0);
}

bool steps_kill_at(const char *command, size_t step)
{
    return trace(command, step, 0).count > step;
}

int steps_fail_at(const char *command, size_t step, int error)
{
    struct steps steps = trace(command, step, error);

    assert_true(steps.count > step);
    return steps.status;
}

bool step_is_chosen(const struct steps *steps, size_t step, const char *names)
{
    if (getenv("EVERY_STEP"))
        return true;
    for (size_t later = step + 1; later < steps->count; later++) {
        if (strcmp(steps->names[later], steps->names[step]) == 0)
            return false;
    }
    return !names || getenv("EVERY_KIND") || strstr(names, steps->names[step]);
}
