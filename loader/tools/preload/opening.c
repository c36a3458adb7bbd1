/* Wraps libc's ways to open a file. msr_safe is a link, so only at the open can we tell that a tool
 * used that name. */
#include "tools/preload/batch_device.h"
#include "tools/preload/channel.h"
#include "tools/preload/device.h"
#include "tools/preload/interpose.h"
#include "tools/preload/own_status.h"
#include "tools/preload/privilege.h"
#include "util/msr_safe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    const char *name = basename(path);

    /* Every open comes here, and strncmp would cost it 25 instructions more. */
    return name[0] == 'm' && name[1] == 's' && name[2] == 'r';
}

/* Puts another open file behind the tool's descriptor, unless `substitute` is negative. */
static void replace_file(int fd, int substitute)
{
    if (substitute < 0)
        return;
    syscall(SYS_dup3, substitute, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    syscall(SYS_close, substitute);
}

/* The real module's is a device, and stays. */
static bool is_our_allowlist(int fd, const char *path)
{
    struct stat file;

    return (strcmp(path, MSR_SAFE_ALLOWLIST) == 0 || strcmp(path, MSR_SAFE_WHITELIST) == 0) &&
           fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
}

static void note_success(int fd, const char *path)
{
    replace_file(fd, own_status_copy(fd, path));
    if (!is_named_like_device(path))
        return;
    if (strcmp(basename(path), "msr_safe") == 0)
        device_mark_merging(fd);
    if (is_our_allowlist(fd, path))
        replace_file(fd, channel_allowlist());
    device_announce(fd);
}

static void note_refusal(int directory, const char *path, int error)
{
    struct stat node;
    int cpu = fstatat(directory, path, &node, 0) ? -1 : node_cpu(&node);

    if (cpu >= 0)
        channel_tell(&(struct request){
            .kind = REFUSED_OPEN, .cpu = (uint32_t)cpu, .error = (uint16_t)error});
}

static void note_result(int fd, int directory, const char *path)
{
    if (fd >= 0)
        device_forget((unsigned)fd, (unsigned)fd);
    if (!is_named_like_device(path) && pretence() == NOTHING)
        return;

    int error = errno;

    if (fd >= 0)
        note_success(fd, path);
    else if ((error == EACCES || error == EPERM) && is_named_like_device(path))
        note_refusal(directory, path, error);
    errno = error;
}

static int opened(int fd, int directory, const char *path, int flags)
{
    if (fd < 0 && batch_device_was_meant(path))
        fd = batch_device_open(flags);
    note_result(fd, directory, path);
    return fd;
}

EXPORT int open(const char *path, int flags, ...)
{
    return opened(NEXT(open)(path, flags, MODE_AFTER(flags)), AT_FDCWD, path, flags);
}

EXPORT int openat(int directory, const char *path, int flags, ...)
{
    return opened(NEXT(openat)(directory, path, flags, MODE_AFTER(flags)), directory, path, flags);
}

EXPORT int __open_2(const char *path, int flags)
{
    return opened(NEXT(__open_2)(path, flags), AT_FDCWD, path, flags);
}

EXPORT int __openat_2(int directory, const char *path, int flags)
{
    return opened(NEXT(__openat_2)(directory, path, flags), directory, path, flags);
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    FILE *stream = NEXT(fopen)(path, mode);

    if (!stream && batch_device_was_meant(path) && (stream = NEXT(fopen)(BATCH_STAND_IN, mode)))
        replace_file(fileno(stream), batch_device_open(fcntl(fileno(stream), F_GETFL) & O_ACCMODE));
    note_result(stream ? fileno(stream) : -1, AT_FDCWD, path);
    return stream;
}

EXPORT_ALIAS(open64, open);
EXPORT_ALIAS(openat64, openat);
EXPORT_ALIAS(__open64_2, __open_2);
EXPORT_ALIAS(__openat64_2, __openat_2);
EXPORT_ALIAS(fopen64, fopen);
