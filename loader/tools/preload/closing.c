/* Wraps libc's ways to close a file, so that the next file to get the same descriptor number is not
 * mistaken for the device. */
#include "tools/preload/batch_nodes.h"
#include "tools/preload/device.h"
#include "tools/preload/interpose.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

INTERPOSE(close)
INTERPOSE(close_range)
INTERPOSE(closefrom)
INTERPOSE(dup2)
INTERPOSE(dup3)
INTERPOSE(fclose)

static void forget(unsigned first_fd, unsigned last_fd)
{
    device_forget(first_fd, last_fd);
    batch_nodes_forget(first_fd, last_fd);
}

static int forgotten(int fd)
{
    forget((unsigned)fd, (unsigned)fd);
    return fd;
}

EXPORT int close(int fd)
{
    return NEXT(close)(forgotten(fd));
}

EXPORT int close_range(unsigned first, unsigned last, int flags)
{
    forget(first, last);
    return NEXT(close_range)(first, last, flags);
}

EXPORT void closefrom(int first)
{
    forget(first < 0 ? 0 : (unsigned)first, UINT_MAX);
    NEXT(closefrom)(first);
}

EXPORT int dup2(int fd, int replaced)
{
    return NEXT(dup2)(fd, forgotten(replaced));
}

EXPORT int dup3(int fd, int replaced, int flags)
{
    return NEXT(dup3)(fd, forgotten(replaced), flags);
}

EXPORT int fclose(FILE *stream)
{
    int saved_errno = errno;

    forgotten(fileno(stream));
    errno = saved_errno;
    return NEXT(fclose)(stream);
}
