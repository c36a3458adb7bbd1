/* Wraps libc's reads and writes. A write of one value to the device becomes the ioctl, which the
 * gate can check in any process. Every other call goes to libc first, so that other files are not
 * slowed down, and is looked at only if it was refused. */
#include "tools/preload/device.h"
#include "tools/preload/interpose.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define VALUE_SIZE sizeof(uint64_t)
#define AT_POSITION ((off_t)-1)

/* _FORTIFY_SOURCE turns reads into these. */
ssize_t __read_chk(int fd, void *buf, size_t nbytes, size_t buflen);
ssize_t __pread_chk(int fd, void *buf, size_t nbytes, off_t offset, size_t buflen);

INTERPOSE(read)
INTERPOSE(pread)
INTERPOSE(__read_chk)
INTERPOSE(__pread_chk)
INTERPOSE(readv)
INTERPOSE(preadv)
INTERPOSE(preadv2)
INTERPOSE(write)
INTERPOSE(pwrite)
INTERPOSE(writev)
INTERPOSE(pwritev)
INTERPOSE(pwritev2)

struct call {
    enum request_kind kind; /* REFUSED_READ or REFUSED_WRITE */
    int fd;
    const struct iovec *parts;
    int part_count;
    off_t offset;
};

#define VECTOR_CALL(kind, parts, count, offset) (&(struct call){kind, fd, parts, count, offset})
#define PLAIN_CALL(kind, size, offset) \
    VECTOR_CALL(kind, (&(struct iovec){(void *)buf, size}), 1, offset)

static uint64_t register_at(int fd, off_t offset)
{
    return (uint64_t)(offset == AT_POSITION ? lseek(fd, 0, SEEK_CUR) : offset);
}

static int move_value(const struct call *call, enum device device, uint32_t msr, void *place)
{
    uint64_t value;

    if (call->kind == REFUSED_READ)
        return device_read(call->fd, msr, place);
    memcpy(&value, place, VALUE_SIZE);
    return device_write(call->fd, device, msr, value);
}

/* Reads or writes a call's values one at a time. As in the driver, every value is for the same
 * register, and a failure after the first value gives a short count. Returns the bytes moved, or a
 * negative errno. */
static ssize_t move_singly(const struct call *call, enum device device, uint32_t msr)
{
    ssize_t moved = 0;

    for (const struct iovec *part = call->parts; part < call->parts + call->part_count; part++) {
        if (part->iov_len % VALUE_SIZE)
            return moved ? moved : -EINVAL;
        for (size_t at = 0; at < part->iov_len; at += VALUE_SIZE) {
            int error = move_value(call, device, msr, (char *)part->iov_base + at);

            if (error)
                return moved ? moved : -error;
            moved += (ssize_t)VALUE_SIZE;
        }
    }
    return moved;
}

/* What a refused call wanted to write first, or 0. */
static uint64_t first_value(const struct call *call)
{
    uint64_t value = 0;

    if (call->kind == REFUSED_WRITE && call->part_count > 0 && call->parts->iov_base &&
        call->parts->iov_len >= VALUE_SIZE)
        memcpy(&value, call->parts->iov_base, VALUE_SIZE);
    return value;
}

/* If the gate refused the call because it could not check it as a whole, this repeats it one value
 * at a time. Any other refusal is reported. */
static ssize_t after_refusal(const struct call *call)
{
    int error = errno;
    enum device device = device_of(call->fd);
    ssize_t result = -error;

    if (device != NOT_A_DEVICE) {
        uint64_t msr = register_at(call->fd, call->offset);

        if (error == EOPNOTSUPP && msr <= UINT32_MAX)
            result = move_singly(call, device, (uint32_t)msr);
        else
            device_report(call->fd, call->kind, msr, first_value(call), error);
    }
    errno = result < 0 ? (int)-result : error;
    return result < 0 ? -1 : result;
}

#define WATCHED(libc_call, call)                                        \
    ({                                                                  \
        ssize_t result = (libc_call);                                   \
        result < 0 && is_refusal(errno) ? after_refusal(call) : result; \
    })

/* Returns 0 if this is not the write of one value to a register. */
static ssize_t write_one(int fd, const void *buffer, size_t size, off_t offset)
{
    if (size != VALUE_SIZE || !buffer)
        return 0;
    int saved_errno = errno;
    enum device device = device_presumed(fd);
    uint64_t msr = device == NOT_A_DEVICE ? UINT64_MAX : register_at(fd, offset);
    uint64_t value;

    if (msr > UINT32_MAX) {
        errno = saved_errno;
        return 0;
    }
    memcpy(&value, buffer, VALUE_SIZE);
    int error = device_write(fd, device, (uint32_t)msr, value);
    if (error == ESTALE) {
        errno = saved_errno;
        return write_one(fd, buffer, size, offset);
    }
    errno = error ? error : saved_errno;
    return error ? -1 : (ssize_t)VALUE_SIZE;
}

EXPORT ssize_t write(int fd, const void *buf, size_t n)
{
    return write_one(fd, buf, n, AT_POSITION)
               ?: WATCHED(NEXT(write)(fd, buf, n), PLAIN_CALL(REFUSED_WRITE, n, AT_POSITION));
}

EXPORT ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    ssize_t written = offset < 0 ? 0 : write_one(fd, buf, n, offset);

    return written
               ?: WATCHED(NEXT(pwrite)(fd, buf, n, offset), PLAIN_CALL(REFUSED_WRITE, n, offset));
}

EXPORT ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    return WATCHED(NEXT(writev)(fd, iovec, count),
                   VECTOR_CALL(REFUSED_WRITE, iovec, count, AT_POSITION));
}

EXPORT ssize_t pwritev(int fd, const struct iovec *iovec, int count, off_t offset)
{
    return WATCHED(NEXT(pwritev)(fd, iovec, count, offset),
                   VECTOR_CALL(REFUSED_WRITE, iovec, count, offset));
}

/* If flags were given, EOPNOTSUPP comes from the driver, and not from the gate. */
EXPORT ssize_t pwritev2(int fd, const struct iovec *iovec, int count, off_t offset, int flags)
{
    if (flags)
        return NEXT(pwritev2)(fd, iovec, count, offset, flags);
    return WATCHED(NEXT(pwritev2)(fd, iovec, count, offset, 0),
                   VECTOR_CALL(REFUSED_WRITE, iovec, count, offset));
}

EXPORT ssize_t read(int fd, void *buf, size_t nbytes)
{
    return WATCHED(NEXT(read)(fd, buf, nbytes), PLAIN_CALL(REFUSED_READ, nbytes, AT_POSITION));
}

EXPORT ssize_t __read_chk(int fd, void *buf, size_t nbytes, size_t buflen)
{
    return WATCHED(NEXT(__read_chk)(fd, buf, nbytes, buflen),
                   PLAIN_CALL(REFUSED_READ, nbytes, AT_POSITION));
}

EXPORT ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    return WATCHED(NEXT(pread)(fd, buf, nbytes, offset), PLAIN_CALL(REFUSED_READ, nbytes, offset));
}

EXPORT ssize_t __pread_chk(int fd, void *buf, size_t nbytes, off_t offset, size_t buflen)
{
    return WATCHED(NEXT(__pread_chk)(fd, buf, nbytes, offset, buflen),
                   PLAIN_CALL(REFUSED_READ, nbytes, offset));
}

EXPORT ssize_t readv(int fd, const struct iovec *iovec, int count)
{
    return WATCHED(NEXT(readv)(fd, iovec, count),
                   VECTOR_CALL(REFUSED_READ, iovec, count, AT_POSITION));
}

EXPORT ssize_t preadv(int fd, const struct iovec *iovec, int count, off_t offset)
{
    return WATCHED(NEXT(preadv)(fd, iovec, count, offset),
                   VECTOR_CALL(REFUSED_READ, iovec, count, offset));
}

EXPORT ssize_t preadv2(int fd, const struct iovec *iovec, int count, off_t offset, int flags)
{
    if (flags)
        return NEXT(preadv2)(fd, iovec, count, offset, flags);
    return WATCHED(NEXT(preadv2)(fd, iovec, count, offset, 0),
                   VECTOR_CALL(REFUSED_READ, iovec, count, offset));
}

EXPORT_ALIAS(pwrite64, pwrite);
EXPORT_ALIAS(pwritev64, pwritev);
EXPORT_ALIAS(pwritev64v2, pwritev2);
EXPORT_ALIAS(pread64, pread);
EXPORT_ALIAS(__pread64_chk, __pread_chk);
EXPORT_ALIAS(preadv64, preadv);
EXPORT_ALIAS(preadv64v2, preadv2);
