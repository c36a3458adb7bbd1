/* Which descriptors could let a driver write a process's memory.
 *
 * A driver such as KNEM keeps the pages that it is shown, writes them later for somebody else, and
 * leaves no sign of that in the address space. No list of such drivers can be complete. So this
 * file lists what is known to be harmless, and everything else counts as such a driver.
 *
 * An address can reach a driver by ioctl, read, write or a mapping, and a driver can take hold of
 * the address space as soon as it is opened. Watching every read and write would slow the whole
 * machine. So a process is marked when it gets the descriptor, in any of these ways:
 *
 *   open                                note_open
 *   socket                              note_socket
 *   SCM_RIGHTS, pidfd_getfd, seccomp    note_received
 *   inherited across exec               record_exec
 *   a table shared with another process note_clone
 *   a driver returns it                 the driver's own descriptor has marked the process
 *
 * What cannot be read comes out as zero, which is on none of the lists. */
#pragma once

#include "bpf/mm_privacy.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/in.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/netlink.h>

#define HYPERVISOR_CONSOLE_MAJOR 229
#define PID_FS_MAGIC 0x50494446
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16

enum hazard {
    HARMLESS,
    HARMLESS_BUT_FOR_IOCTLS, /* any file system or network driver can define its own */
    UNKNOWN_DRIVER,
};

/* These are done with the caller's memory when the call returns. */
INLINE bool is_harmless_device(__u32 device)
{
    const __u32 minor = minor_of(device);

    switch (device >> MINOR_BITS) {
    case MEM_MAJOR: /* null, zero, full, random, urandom */
        return minor == 3 || minor == 5 || (minor >= 7 && minor <= 9);
    case TTYAUX_MAJOR: /* tty, console, ptmx */
        return minor <= 2;
    case TTY_MAJOR:
    case UNIX98_PTY_SLAVE_MAJOR:
    case HYPERVISOR_CONSOLE_MAJOR:
    case MSR_MAJOR:
    case CPUID_MAJOR:
        return true;
    default:
        return false;
    }
}

/* Other protocols, such as RDS and AF_XDP, are drivers that are reached through a socket. */
INLINE bool is_harmless_socket(const struct socket *socket)
{
    const struct sock *sock = BPF_CORE_READ(socket, sk);
    const __u16 protocol = BPF_CORE_READ(sock, sk_protocol);

    switch (BPF_CORE_READ(sock, __sk_common.skc_family)) {
    case AF_UNIX:
        return true;
    case AF_INET:
    case AF_INET6:
        return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP;
    case AF_NETLINK: /* getaddrinfo asks it for the machine's addresses */
        return protocol == NETLINK_ROUTE;
    default:
        return false;
    }
}

/* Drivers make anonymous inodes too, and only the name tells them apart. */
INLINE bool is_harmless_anonymous_inode(const struct file *file)
{
    char name[16] = "";

    bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
#define IS_NAMED(text) (bpf_strncmp(name, sizeof(name), text) == 0)
    return IS_NAMED("[perf_event]") || IS_NAMED("[eventfd]") || IS_NAMED("[eventpoll]") ||
           IS_NAMED("[signalfd]") || IS_NAMED("[timerfd]") || IS_NAMED("[pidfd]") ||
           IS_NAMED("inotify");
#undef IS_NAMED
}

/* Whether a file system holds data, and is not the interface of a driver. Those on a disk or a
 * network, Lustre and FUSE among them, register a backing device, which gives it a number. */
INLINE bool stores_data(__u64 magic, __u64 backing_device)
{
    return backing_device || magic == TMPFS_MAGIC || magic == RAMFS_MAGIC ||
           magic == OVERLAYFS_SUPER_MAGIC || magic == HUGETLBFS_MAGIC;
}

INLINE enum hazard hazard_of_file_system(const struct file *file, const struct super_block *super)
{
    const __u64 magic = BPF_CORE_READ(super, s_magic);

    switch (magic) {
    case ANON_INODE_FS_MAGIC:
        return is_harmless_anonymous_inode(file) ? HARMLESS : UNKNOWN_DRIVER;
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case RDTGROUP_SUPER_MAGIC:
    case NSFS_MAGIC:
    case PID_FS_MAGIC:
        return HARMLESS;
    /* Every tool reads these. A write can tell a driver an address. It is also the way into
     * /proc/self/mem, which is opened with no ptrace check, and can be passed on. */
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
        return BPF_CORE_READ(file, f_mode) & FMODE_WRITE ? UNKNOWN_DRIVER : HARMLESS_BUT_FOR_IOCTLS;
    default:
        return stores_data(magic, BPF_CORE_READ(super, s_bdi, id)) ? HARMLESS_BUT_FOR_IOCTLS
                                                                   : UNKNOWN_DRIVER;
    }
}

/* Takes an address, because the descriptors that exec finds are no more than that. */
INLINE enum hazard hazard_of(__u64 address)
{
    const struct file *file = (const struct file *)address;
    const struct inode *inode = BPF_CORE_READ(file, f_inode);

    switch (BPF_CORE_READ(inode, i_mode) & S_IFMT) {
    case S_IFCHR:
        return is_harmless_device(BPF_CORE_READ(inode, i_rdev)) ? HARMLESS : UNKNOWN_DRIVER;
    case S_IFBLK:
        return UNKNOWN_DRIVER;
    case S_IFSOCK:
        return is_harmless_socket(BPF_CORE_READ(file, private_data)) ? HARMLESS_BUT_FOR_IOCTLS
                                                                     : UNKNOWN_DRIVER;
    case S_IFDIR:
    case S_IFIFO:
        return HARMLESS_BUT_FOR_IOCTLS;
    default:
        return hazard_of_file_system(file, BPF_CORE_READ(inode, i_sb));
    }
}

/* Marks the caller's address space if the file's hazard is `least` or worse. */
INLINE void note_hazard(__u64 file, enum hazard least)
{
    struct mm_privacy *record = own_privacy();

    if (record && !(record->marks & MM_DRIVER) && hazard_of(file) >= least)
        __sync_fetch_and_or(&record->marks, MM_DRIVER);
}

INLINE void note_open(const struct file *file)
{
    const struct inode *inode = file->f_inode;
    const struct super_block *super = inode->i_sb;

    /* Most opens end here, at a tenth of the cost. */
    if (inode->i_rdev || !stores_data(super->s_magic, super->s_bdi->id))
        note_hazard(address_of(file), UNKNOWN_DRIVER);
}

/* For any file but the msr device. Programs try isatty, FIOCLEX and the like on every file. */
INLINE void note_other_ioctl(const struct file *file, __u32 command)
{
    if (command >> _IOC_TYPESHIFT != _IOC_TYPE(TCGETS) && command != TCGETS2)
        note_hazard(address_of(file), HARMLESS_BUT_FOR_IOCTLS);
}
