#include "tools/preload/batch_device.h"

#include "tools/preload/batch.h"
#include "tools/preload/batch_nodes.h"
#include "tools/preload/channel.h"
#include "tools/preload/interpose.h"
#include "tools/preload/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These flags mean nothing to /dev/null. They stay with the open file through dup, fork and exec,
 * and F_SETFL cannot change them. */
#define MARK (O_SYNC | O_NOFOLLOW)

INTERPOSE(ioctl)
INTERPOSE(access)
INTERPOSE(euidaccess)
INTERPOSE(faccessat)
INTERPOSE(stat)
INTERPOSE(lstat)
INTERPOSE(fstatat)
INTERPOSE(statx)

/* If the real module is loaded, its node exists, and the call has not failed with ENOENT. */
bool batch_device_was_meant(const char *path)
{
    if (errno != ENOENT || strcmp(path, MSR_SAFE_BATCH) != 0)
        return false;

    const struct batch_table *table = channel_batch_table();
    const bool granted = table && table->granted;

    errno = ENOENT;
    return granted;
}

int batch_device_open(int flags)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, BATCH_STAND_IN, flags | MARK, 0);

    if (fd >= 0)
        batch_nodes_last_as_long_as(fd);
    return fd;
}

static int batch_ioctl(int fd, unsigned long request, void *argument)
{
    const long flags = raw_syscall(SYS_fcntl, fd, F_GETFL, 0, 0);
    const int saved_errno = errno;

    if (flags < 0 || (flags & MARK) != MARK)
        return NEXT(ioctl)(fd, request, argument);
    batch_nodes_last_as_long_as(fd);

    const int error = flags & O_WRONLY ? -EBADF : batch_run(argument);

    errno = error ? -error : saved_errno;
    return error ? -1 : 0;
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;

    va_start(rest, request);

    void *argument = va_arg(rest, void *);

    va_end(rest);
    return (unsigned)request == BATCH_IOCTL ? batch_ioctl(fd, request, argument)
                                            : NEXT(ioctl)(fd, request, argument);
}

/* `call` names the parameter `file`. */
#define OR_STAND_IN(call)                                 \
    ({                                                    \
        int result = (call);                              \
        if (result < 0 && batch_device_was_meant(file)) { \
            file = BATCH_STAND_IN;                        \
            result = (call);                              \
        }                                                 \
        result;                                           \
    })

EXPORT int access(const char *file, int type)
{
    return OR_STAND_IN(NEXT(access)(file, type));
}

EXPORT int euidaccess(const char *file, int type)
{
    return OR_STAND_IN(NEXT(euidaccess)(file, type));
}

EXPORT int faccessat(int fd, const char *file, int type, int flag)
{
    return OR_STAND_IN(NEXT(faccessat)(fd, file, type, flag));
}

EXPORT int stat(const char *file, struct stat *buf)
{
    return OR_STAND_IN(NEXT(stat)(file, buf));
}

EXPORT int lstat(const char *file, struct stat *buf)
{
    return OR_STAND_IN(NEXT(lstat)(file, buf));
}

EXPORT int fstatat(int fd, const char *file, struct stat *buf, int flag)
{
    return OR_STAND_IN(NEXT(fstatat)(fd, file, buf, flag));
}

EXPORT int statx(int dirfd, const char *file, int flags, unsigned mask, struct statx *buf)
{
    return OR_STAND_IN(NEXT(statx)(dirfd, file, flags, mask, buf));
}

EXPORT_ALIAS(eaccess, euidaccess);

/* On x86-64, struct stat64 is struct stat under another name. */

EXPORT int stat64(const char *file, struct stat64 *buf)
{
    return stat(file, (struct stat *)buf);
}

EXPORT int lstat64(const char *file, struct stat64 *buf)
{
    return lstat(file, (struct stat *)buf);
}

EXPORT int fstatat64(int fd, const char *file, struct stat64 *buf, int flag)
{
    return fstatat(fd, file, (struct stat *)buf, flag);
}
