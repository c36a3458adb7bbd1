/* The kernel's types, cut down to the fields that the programs read. libbpf finds the real offsets
 * when it loads them, so the build needs no kernel. */
#pragma once

#include "bpf/abi.h"
#include "bpf/constants.h"

#include <asm/unistd_64.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* BPF_PROG gives every hook a `ctx` that few of them use. */
#pragma clang diagnostic ignored "-Wunused-parameter"

/* Macros leave no trace in BTF. These are the same in RHEL 9.4 and from Linux 6.1 on.
 * One that can differ belongs in constants.h. */
#define PAGE_SIZE 4096
#define MINOR_BITS 20
#define MAY_WRITE 0x2
#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define PTRACE_MODE_ATTACH 0x2
#define VM_READ 0x1
#define VM_MERGEABLE 0x80000000
#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFCHR 0020000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFSOCK 0140000
#define MAX_ERRNO 4095
#define AMD_COUNTERS 6

enum lockdown_reason {
    LOCKDOWN_MSR,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    __u32 val;
} kernel_id;

struct user_namespace {
    int level;
    struct user_namespace *parent;
    kernel_id owner;
};

struct group_info {
    int ngroups;
    kernel_id gid[];
};

struct capabilities {
    __u64 val;
};

struct cred {
    kernel_id uid;
    kernel_id euid;
    kernel_id egid;
    struct capabilities cap_effective;
    struct user_namespace *user_ns;
    struct group_info *group_info;
};

struct cred___before_6_3 {
    struct {
        __u32 cap[2];
    } cap_effective;
};

struct backing_dev_info {
    __u64 id;
};

struct super_block {
    unsigned long s_magic;
    struct backing_dev_info *s_bdi;
};

struct inode {
    unsigned short i_mode;
    __u32 i_rdev;
    struct super_block *i_sb;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct qstr d_name;
    struct inode *d_inode;
};

struct path {
    struct dentry *dentry;
};

struct nameidata {
    struct path path;
};

struct file {
    unsigned int f_mode;
    struct inode *f_inode;
    const struct cred *f_cred;
    struct path f_path;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
    unsigned long *open_fds;
};

struct files_struct {
    struct fdtable *fdt;
};

struct sock_common {
    unsigned short skc_family;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_protocol;
};

struct socket {
    struct sock *sk;
};

struct mm_struct {
    struct {
        __u64 ctx_id;
    } context;
    unsigned long flags;
    void *pgd;
    struct task_struct *owner;
    void *ioctx_table;
    void *notifier_subscriptions;
};

struct mm_struct___from_6_18 {
    struct {
        unsigned long __mm_flags[1];
    } flags;
};

struct vm_area_struct {
    unsigned long vm_flags;
    const void *vm_ops;
};

struct kernfs_node {
    const char *name;
};

struct cgroup {
    int level;
    struct kernfs_node *kn;
    struct cgroup *ancestors[]; /* by level, from the root to the group itself */
};

struct css_set {
    struct cgroup *dfl_cgrp; /* in the version 2 hierarchy */
};

struct task_struct {
    unsigned int flags;
    unsigned int ptrace;
    struct mm_struct *mm;
    const struct cred *cred;
    struct nameidata *nameidata;
    struct files_struct *files;
    void *io_uring;
    struct css_set *cgroups;
};

struct pt_regs {
    unsigned long r10;
    unsigned long dx;
    unsigned long si;
    unsigned long orig_ax;
};

struct pmu {
    const char *name;
};

struct perf_event {
    struct pmu *pmu;
    int cpu;
    struct {
        __u64 config;
        int idx;
        struct {
            unsigned int reg;
        } extra_reg;
    } hw;
};

struct cpu_hw_events {
    struct perf_event *events[AMD_COUNTERS];
    unsigned long active_mask[1];
    unsigned long dirty[1];
    int n_pair;
};

#pragma clang attribute pop

/* A global function. The verifier checks it once, however many places call it, and assumes nothing
 * of its arguments: it must test pointers for NULL. It returns an int, takes at most five
 * arguments, and costs 7 KiB in each program that calls it. */
#define SUBROUTINE __attribute__((noinline))

#define READ_ONCE(variable) (*(const volatile __typeof__(variable) *)&(variable))

/* The verifier allows no arithmetic on a pointer, but takes this no-op to yield a number. */
INLINE __u64 address_of(const void *pointer)
{
    __u64 address = (__u64)pointer;

    asm volatile("%0 = le64 %0" : "+r"(address));
    return address;
}

INLINE bool read_word(__u64 address, __u64 *word)
{
    return !bpf_probe_read_kernel(word, sizeof(*word), (const void *)address);
}

/* Keeps clang from merging or moving code in ways that the verifier cannot follow. */
INLINE __u64 opaque(__u64 number)
{
    asm volatile("" : "+r"(number));
    return number;
}

/* Copies a variable on the stack onto itself, after which the verifier knows nothing of it. */
INLINE void hide_from_verifier(void *variable, __u32 size)
{
    bpf_probe_read_kernel(variable, size, variable);
}

/* From Linux 6.12 on, the verifier wants proof that a hook returns 0 or an errno. */
INLINE int hook_result(long result)
{
    if (LIKELY(!result))
        return 0;
    result = (long)opaque((__u64)result);
    if (result > 0)
        return -EACCES;
    result = (long)opaque((__u64)result);
    return result < -MAX_ERRNO ? -EACCES : (int)result;
}

INLINE const struct pt_regs *syscall_registers(struct task_struct *task)
{
    return (const struct pt_regs *)bpf_task_pt_regs(task);
}

/* A capability inside a user namespace counts for nothing here. */
INLINE bool holds_capability(const struct cred *cred, unsigned capability)
{
    __u64 effective = bpf_core_field_exists(cred->cap_effective.val)
                          ? cred->cap_effective.val
                          : ((const struct cred___before_6_3 *)cred)->cap_effective.cap[0];

    return (effective >> capability & 1) && cred->user_ns->level == 0;
}

#define MAX_NAMESPACE_DEPTH 33

/* A user's subordinate uids, as in a rootless container, count as that user. */
INLINE __u32 calling_user(void)
{
    const struct cred *cred = bpf_get_current_task_btf()->cred;
    const struct user_namespace *space = cred->user_ns;

#pragma nounroll
    for (__u64 i = 0; i < MAX_NAMESPACE_DEPTH && space->level > 1; i++)
        space = space->parent;
    return space->owner.val ?: cred->uid.val;
}

INLINE __u64 memory_flags(const struct mm_struct *mm)
{
    if (bpf_core_field_exists(mm->flags))
        return opaque(mm->flags);
    return ((const struct mm_struct___from_6_18 *)mm)->flags.__mm_flags[0];
}

INLINE bool has_msr_major(__u32 device)
{
    return device >> MINOR_BITS == MSR_DEVICE_MAJOR;
}

/* By type too: Xen's block devices have the same major number. */
INLINE bool is_msr_device(const struct inode *inode)
{
    return has_msr_major(inode->i_rdev) && (inode->i_mode & S_IFMT) == S_IFCHR;
}

INLINE __u32 minor_of(__u32 device)
{
    return device & ((1U << MINOR_BITS) - 1);
}

/* For the msr device. The driver opens no node whose minor number is larger than this holds. */
INLINE __u16 cpu_of(__u32 device)
{
    return (__u16)device;
}
