/* counting_tool ENDING SELECT: stands in for a profiler under `msrgate run`. It starts a counter on
 * CPU 1 from a second thread, creates /tmp/tool.ready, and waits for the end of its input. Like a
 * tool that reads with rdpmc, it does not touch the device again, except with the ENDING "stop". */
#include "util/msr.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define USER_BRANCHES 0x4100c4

static uint32_t select_register;

static void program(uint64_t value)
{
    int fd = msr_open(1, O_RDWR);

    if (pwrite(fd, &value, sizeof(value), select_register) < 0)
        abort();
    close(fd);
}

static void *start(void *unused)
{
    program(USER_BRANCHES);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char byte;

    if (argc != 3)
        return 2;
    const char *ending = argv[1];
    select_register = (uint32_t)strtoul(argv[2], NULL, 0);
    /* The child does the work, and the command itself never opens the device. */
    if (strcmp(ending, "fork") == 0 && fork())
        return wait(NULL) < 0;
    pthread_create(&thread, NULL, start, NULL);
    pthread_join(thread, NULL);
    close(creat("/tmp/tool.ready", 0644));
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    if (strcmp(ending, "stop") == 0)
        program(0);
    if (strcmp(ending, "_exit") == 0)
        _exit(0);
    if (strcmp(ending, "kill") == 0)
        raise(SIGKILL);
    return 0;
}
