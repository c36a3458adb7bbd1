/* Waits for the companion's final messages before the command exits, so that they are on stderr by
 * the time the caller sees the exit status. If a signal or a raw system call ends the command, the
 * companion prints them a moment later. */
#include "tools/preload/channel.h"
#include "tools/preload/interpose.h"

#include <stdlib.h>
#include <unistd.h>

INTERPOSE(_exit)

static pid_t command;

static void announce_end(void)
{
    if (getpid() == command)
        channel_tell(&(struct request){.kind = COMMAND_ENDS});
}

static void at_end(int status, void *argument)
{
    (void)status;
    (void)argument;
    announce_end();
}

/* Unlike a destructor or atexit's handler, this one runs after the destructors of all libraries.
 * One of those may still stop the tool's counters. */
__attribute__((constructor)) static void await_end(void)
{
    const char *text = getenv(COMMAND_VARIABLE);

    command = text ? (pid_t)strtol(text, NULL, 10) : 0;
    if (getpid() == command)
        on_exit(at_end, NULL);
}

EXPORT void _exit(int status)
{
    announce_end();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}
