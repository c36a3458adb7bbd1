#include "tools/stat/workload.h"

#include "util/exec.h"
#include "util/report.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STATUS_SIGNALLED 128

static bool would_end_us(int signal)
{
    struct sigaction action;

    switch (signal) {
    case SIGCONT:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGURG:
    case SIGWINCH:
        return false;
    default:
        return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    }
}

static _Noreturn void await_start(const struct workload *workload, int start_pipe, char **argv)
{
    char go;

    sigprocmask(SIG_SETMASK, &workload->original_mask, NULL);
    if (read(start_pipe, &go, 1) != 1)
        _exit(1);
    _exit(exec_command(argv));
}

int workload_prepare(struct workload *workload, char **argv)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return system_failure("cannot create a pipe");
    sigprocmask(SIG_BLOCK, NULL, &workload->original_mask);
    sigemptyset(&workload->awaited);
    for (int signal = 1; signal < NSIG; signal++) {
        /* One that we found blocked may be pending from before, and is not meant for us. */
        if (would_end_us(signal) && !sigismember(&workload->original_mask, signal))
            sigaddset(&workload->awaited, signal);
    }
    sigaddset(&workload->awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &workload->awaited, NULL);
    workload->status = -1;
    workload->start_pipe = ends[1];
    workload->pid = fork();
    if (workload->pid == 0) {
        close(ends[1]);
        await_start(workload, ends[0], argv);
    }
    int error = workload->pid < 0 ? system_failure("cannot start a process") : 0;
    close(ends[0]);
    return error;
}

double boot_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void reap(struct workload *workload, int flags)
{
    int status;

    if (workload->status < 0 && waitpid(workload->pid, &status, flags) == workload->pid)
        workload->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

/* Returns whether a signal that ends the measurement came within that time. */
static bool await_signal(const struct workload *workload, double seconds)
{
    const struct timespec timeout = {(time_t)seconds,
                                     (long)((seconds - (double)(time_t)seconds) * 1e9)};
    siginfo_t arrival;
    int signal = sigtimedwait(&workload->awaited, &arrival, &timeout);

    if (signal <= 0 || signal == SIGCHLD)
        return false;
    /* SIGINT and SIGQUIT from the terminal are not passed on, because they go to the whole process
     * group anyway. */
    if (arrival.si_code != SI_KERNEL || (signal != SIGINT && signal != SIGQUIT))
        kill(workload->pid, signal);
    return true;
}

/* Returns the time. Linux does not tell users the rate of the TSC, so this also measures that. */
static double read_clocks(struct session *session, uint64_t first_tsc)
{
    double now = boot_seconds();

    session->tsc_ghz =
        (double)(__builtin_ia32_rdtsc() - first_tsc) / (now - session->started) / 1e9;
    return now;
}

int workload_measure(struct workload *workload, struct session *session, struct recorder *recorder)
{
    const double start = boot_seconds();
    const uint64_t first_tsc = __builtin_ia32_rdtsc();

    session_start(session, start);
    if (write(workload->start_pipe, "", 1) != 1)
        reap(workload, 0);
    while (workload->status < 0 &&
           !await_signal(workload, recorder_wait(recorder, session, boot_seconds()))) {
        reap(workload, WNOHANG);
        if (workload->status < 0)
            recorder_poll(recorder, session, read_clocks(session, first_tsc));
    }
    return session_close(session, read_clocks(session, first_tsc));
}

int workload_finish(struct workload *workload)
{
    close(workload->start_pipe);
    sigprocmask(SIG_SETMASK, &workload->original_mask, NULL);
    reap(workload, 0);
    return workload->status;
}
