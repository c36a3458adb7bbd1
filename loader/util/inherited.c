#include "util/inherited.h"

#include "util/report.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static struct {
    bool is_saved;
    sigset_t blocked;
    sighandler_t on_child;
    mode_t umask;
} inherited;

/* If descriptor 2 were closed, the next file opened would get that number, and then our messages.
 * That file may be the msr device. These stand-ins fail as closed descriptors do, and a program
 * that we start does not inherit them. */
static int occupy_standard_descriptors(void)
{
    for (int fd = 0; fd <= 2; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) != fd)
            return system_failure("cannot stand in for the closed descriptor %d", fd);
    }
    return 0;
}

int inherited_set_aside(void)
{
    sigset_t broken_pipe;

    /* A message that nobody reads must not end a command halfway. */
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &broken_pipe, &inherited.blocked);
    /* While SIGCHLD is ignored, the kernel discards the exit status of our children. */
    inherited.on_child = signal(SIGCHLD, SIG_DFL);
    /* The umask stays for files that the user names. gate_lock sets its own for the gate's. */
    inherited.umask = umask(0);
    umask(inherited.umask);
    inherited.is_saved = true;
    return occupy_standard_descriptors();
}

void inherited_hand_on(void)
{
    if (!inherited.is_saved)
        return;
    umask(inherited.umask);
    signal(SIGCHLD, inherited.on_child);
    /* Ignoring it for a moment discards a SIGPIPE that our own messages have raised. */
    signal(SIGPIPE, signal(SIGPIPE, SIG_IGN));
    sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
}

void inherited_deliver_sigpipe(void)
{
    sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
}
