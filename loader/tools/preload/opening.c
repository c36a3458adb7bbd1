/* Wraps libc's ways to open a file. msr_safe is a link, so only at the open can we tell that a tool
 * used that name. */
#include "tools/preload/channel.h"
#include "tools/preload/device.h"
#include "tools/preload/interpose.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* _FORTIFY_SOURCE turns an open whose flags are not constant into these. */
int __open_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);

INTERPOSE(open)
INTERPOSE(openat)
INTERPOSE(__open_2)
INTERPOSE(__openat_2)
INTERPOSE(fopen)

#define MODE_AFTER(flags)                                          \
    ({                                                             \
        va_list rest;                                              \
        mode_t mode = 0;                                           \
        va_start(rest, flags);                                     \
        if (((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE) \
            mode = va_arg(rest, mode_t);                           \
        va_end(rest);                                              \
        mode;                                                      \
    })

static bool is_named_like_device(const char *path)
{
    return strncmp(basename(path), "msr", 3) == 0;
}

static int opened(int fd, int directory, const char *path)
{
    int error = errno;

    if (fd >= 0) {
        device_forget((unsigned)fd, (unsigned)fd);
        if (strcmp(basename(path), "msr_safe") == 0)
            device_mark_merging(fd);
        if (is_named_like_device(path))
            device_announce(fd);
    } else if ((error == EACCES || error == EPERM) && is_named_like_device(path)) {
        struct stat node;
        int cpu = fstatat(directory, path, &node, 0) ? -1 : node_cpu(&node);

        if (cpu >= 0)
            channel_tell(&(struct request){
                .kind = REFUSED_OPEN, .cpu = (uint32_t)cpu, .error = (uint16_t)error});
    }
    errno = error;
    return fd;
}

EXPORT int open(const char *path, int flags, ...)
{
    return opened(NEXT(open)(path, flags, MODE_AFTER(flags)), AT_FDCWD, path);
}

EXPORT int openat(int directory, const char *path, int flags, ...)
{
    return opened(NEXT(openat)(directory, path, flags, MODE_AFTER(flags)), directory, path);
}

EXPORT int __open_2(const char *path, int flags)
{
    return opened(NEXT(__open_2)(path, flags), AT_FDCWD, path);
}

EXPORT int __openat_2(int directory, const char *path, int flags)
{
    return opened(NEXT(__openat_2)(directory, path, flags), directory, path);
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    FILE *stream = NEXT(fopen)(path, mode);

    opened(stream ? fileno(stream) : -1, AT_FDCWD, path);
    return stream;
}

EXPORT_ALIAS(open64, open);
EXPORT_ALIAS(openat64, openat);
EXPORT_ALIAS(__open64_2, __open_2);
EXPORT_ALIAS(__openat64_2, __openat_2);
EXPORT_ALIAS(fopen64, fopen);
