#include "tools/preload/own_status.h"

#include "tools/preload/privilege.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_own_status(const char *path)
{
    char by_number[32];

    if (strncmp(path, "/proc/", strlen("/proc/")) != 0)
        return false;
    snprintf(by_number, sizeof(by_number), "/proc/%d/status", getpid());
    return strcmp(path, "/proc/self/status") == 0 || strcmp(path, by_number) == 0 ||
           strcmp(path, "/proc/thread-self/status") == 0;
}

static void copy_status_line(const char *line, int copy)
{
    const int name = (int)strcspn(line, "\t");

    if (strncmp(line, "CapEff:", strlen("CapEff:")) == 0 ||
        strncmp(line, "CapPrm:", strlen("CapPrm:")) == 0)
        dprintf(copy, "%.*s\t%016llx\n", name, line,
                strtoull(line + name, NULL, 16) | pretended_capabilities());
    else if (strncmp(line, "Uid:", strlen("Uid:")) == 0 && pretence() == PRETEND_ROOT)
        dprintf(copy, "Uid:\t0\t0\t0\t0\n");
    else
        dprintf(copy, "%s", line);
}

int own_status_copy(int fd, const char *path)
{
    if (pretence() == NOTHING || !is_own_status(path))
        return -1;

    FILE *status = fdopen(dup(fd), "r");
    int copy = status ? memfd_create("status", MFD_CLOEXEC) : -1;
    char *line = NULL;
    size_t capacity = 0;

    while (copy >= 0 && getline(&line, &capacity, status) > 0)
        copy_status_line(line, copy);
    free(line);
    if (status)
        fclose(status);
    lseek(copy, 0, SEEK_SET);
    return copy;
}
