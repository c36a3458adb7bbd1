#include "tools/preload/device.h"

#include "bpf/abi.h"
#include "tools/preload/channel.h"
#include "tools/preload/merge.h"
#include "tools/preload/raw.h"

#include <asm/msr.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define NOT_SEEN 0
#define SEEN 0x80

static _Atomic uint8_t last_seen[REMEMBERED_DESCRIPTORS]; /* NOT_SEEN, or SEEN and an enum device */

int node_cpu(const struct stat *node)
{
    bool is_msr = S_ISCHR(node->st_mode) && major(node->st_rdev) == MSR_DEVICE_MAJOR;

    return is_msr ? (int)minor(node->st_rdev) : -1;
}

/* Uses the raw fstat call. libc's fstat makes an fstatat, for which the kernel allocates and clears
 * a page. */
static int device_cpu(int fd)
{
    struct stat node;

    return syscall(SYS_fstat, fd, &node) ? -1 : node_cpu(&node);
}

static void store_sighting(unsigned fd, uint8_t sighting)
{
    if (fd < REMEMBERED_DESCRIPTORS && last_seen[fd] != sighting)
        last_seen[fd] = sighting;
}

static enum device remember(int fd, enum device device)
{
    store_sighting((unsigned)fd, (uint8_t)(SEEN | device));
    return device;
}

enum device device_of(int fd)
{
    long mark = syscall(SYS_fcntl, fd, F_GETSIG);

    if (mark == DEVICE_PLAIN || mark == DEVICE_MERGING)
        return remember(fd, (enum device)mark);
    /* The next file to get this number may come from a call that the library does not see. */
    if (mark < 0) {
        store_sighting((unsigned)fd, NOT_SEEN);
        return NOT_A_DEVICE;
    }
    if (device_cpu(fd) < 0)
        return remember(fd, NOT_A_DEVICE);
    fcntl(fd, F_SETSIG, DEVICE_PLAIN);
    return remember(fd, DEVICE_PLAIN);
}

enum device device_presumed(int fd)
{
    const uint8_t sighting = (unsigned)fd < REMEMBERED_DESCRIPTORS ? last_seen[fd] : NOT_SEEN;

    return sighting == NOT_SEEN ? device_of(fd) : (enum device)(sighting & ~SEEN);
}

void device_forget(unsigned first_fd, unsigned last_fd)
{
    for (unsigned fd = first_fd; fd <= last_fd && fd < REMEMBERED_DESCRIPTORS; fd++)
        store_sighting(fd, NOT_SEEN);
}

void device_mark_merging(int fd)
{
    if (device_cpu(fd) >= 0)
        fcntl(fd, F_SETSIG, DEVICE_MERGING);
}

void device_announce(int fd)
{
    int cpu = device_cpu(fd);

    if (cpu >= 0 && (syscall(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        channel_tell(&(struct request){.kind = OPENED_FOR_WRITING, .cpu = (uint32_t)cpu});
}

bool is_refusal(int error)
{
    return error == EACCES || error == EOPNOTSUPP || error == EBUSY || error == EPERM;
}

void device_report(int fd, enum request_kind kind, uint64_t offset, uint64_t value, int error)
{
    if (is_refusal(error))
        channel_tell(&(struct request){.kind = (uint16_t)kind,
                                       .cpu = (uint32_t)device_cpu(fd),
                                       .offset = offset,
                                       .value = value,
                                       .error = (uint16_t)error});
}

static int read_register(int fd, uint32_t msr, uint64_t *value)
{
    return syscall(SYS_pread64, fd, value, sizeof(*value), (off_t)msr) < 0 ? errno : 0;
}

int device_read(int fd, uint32_t msr, uint64_t *value)
{
    int error = read_register(fd, msr, value);

    device_report(fd, REFUSED_READ, msr, 0, error);
    return error;
}

/* Builds the path by hand, because snprintf is not async-signal-safe. */
int device_open(unsigned cpu, int flags)
{
    static const char directory[] = "/dev/cpu/", node[] = "/msr";
    char path[32];
    char *start = memcpy(path + sizeof(path) - sizeof(node), node, sizeof(node));

    do {
        *--start = (char)('0' + cpu % 10);
    } while (cpu /= 10);
    start = memcpy(start - (sizeof(directory) - 1), directory, sizeof(directory) - 1);
    return (int)syscall(SYS_openat, AT_FDCWD, start, flags | O_CLOEXEC);
}

static int read_current(int fd, unsigned cpu, uint32_t msr, uint64_t *value)
{
    int error = read_register(fd, msr, value);

    if (error != EBADF)
        return error;
    /* The descriptor is write-only, as wrmsr's is. */
    int reader = device_open(cpu, O_RDONLY);
    if (reader < 0)
        return errno;
    error = read_register(reader, msr, value);
    syscall(SYS_close, reader);
    return error;
}

int device_merge(int fd, uint32_t msr, uint64_t *value)
{
    const struct merge_table *table = channel_rules();
    uint64_t current = 0;

    if (!table)
        return 0;

    struct rule_range rules = rules_for(table, msr);

    if (!merge_needed_anywhere(rules, *value))
        return 0;

    unsigned cpu = (unsigned)device_cpu(fd);

    if (!merge_needed_on(rules, cpu, *value))
        return 0;

    int error = read_current(fd, cpu, msr, &current);

    if (!error)
        *value = merge_value(rules, cpu, *value, current);
    return error;
}

/* The value is merged before the write, and not after a refusal, because the gate would log the
 * refusal and its monitors would count it. If the register faults, so does the write, as under
 * msr-safe. After any other failure to merge, the value goes to the kernel as the tool gave it. */
int device_write(int fd, enum device device, uint32_t msr, uint64_t value)
{
    uint64_t sent = value;

    if ((device == DEVICE_MERGING || channel_merges_all()) && device_merge(fd, msr, &sent) == EIO)
        return EIO;

    uint32_t eax_ecx_edx_and_zeros[8] = {(uint32_t)sent, msr, (uint32_t)(sent >> 32)};
    const int error =
        (int)-raw_syscall(SYS_ioctl, fd, X86_IOC_WRMSR_REGS, (long)eax_ecx_edx_and_zeros, 0);

    if (error) {
        if (device_of(fd) != device)
            return ESTALE;
        device_report(fd, REFUSED_WRITE, msr, sent, error);
        return error;
    }
    if (sent != value)
        channel_tell(&(struct request){.kind = MERGED_WRITE, .offset = msr, .value = sent ^ value});
    return 0;
}
