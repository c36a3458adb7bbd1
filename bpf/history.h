/* Which address spaces nobody else can write. The driver copies a value from user memory after the
 * last hook, so a masked write() is only as safe as that memory is private.
 *
 * Trust takes a record, made at exec. Distrust only sets a bit in it, so it cannot fail. */
#pragma once

#include "bpf/table.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/sched.h>

INLINE struct record *history_under(const struct task_struct *task, const struct mm_struct *mm)
{
    struct record *record = table_find(TASKS, address_of(task));

    return record && record->memory_id == mm->context.ctx_id ? record : NULL;
}

/* The task that made an address space stays its owner for as long as it uses it. */
INLINE struct record *history_of(const struct mm_struct *mm)
{
    const struct task_struct *owner = mm->owner;

    return address_of(owner) ? history_under(owner, mm) : NULL;
}

INLINE bool owns_memory(const struct task_struct *task)
{
    return address_of(task->mm->owner) == address_of(task);
}

INLINE void mark_own_memory_shared(void)
{
    struct record *record = history_of(bpf_get_current_task_btf()->mm);

    if (record)
        __sync_fetch_and_or(&record->marks, MEMORY_SHARED);
}

/* No one can reach the new address space yet: exec still holds exec_update_lock. */
SEC("lsm/bprm_committed_creds")
int BPF_PROG(start_history)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct record *record = table_find(TASKS, address_of(task));

    if (!record)
        record = table_add(TASKS, address_of(task));
    if (record) {
        record->marks = 0;
        record->memory_id = task->mm->context.ctx_id;
    }
    return 0;
}

SEC("lsm/task_free")
int BPF_PROG(forget_task, struct task_struct *task)
{
    struct record *history = table_find(TASKS, address_of(task));
    struct record *ioctl = table_find(IOCTLS, address_of(task));

    if (history)
        table_remove(history);
    if (ioctl)
        table_remove(ioctl);
    return 0;
}

SEC("lsm/task_alloc")
int BPF_PROG(note_clone, struct task_struct *child, unsigned long flags)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct record *record = flags & CLONE_VM ? history_of(task->mm) : NULL;

    (void)child;
    if (!record)
        return 0;
    /* The parent sleeps until a vfork child lets go. A second borrower could outlive that. */
    bool loan = (flags & (CLONE_VFORK | CLONE_THREAD)) == CLONE_VFORK && owns_memory(task) &&
                !(record->marks & MEMORY_LENT);
    __sync_fetch_and_or(&record->marks, loan ? MEMORY_LENT : MEMORY_SHARED);
    return 0;
}

/* The last hook before exec's point of no return, and before a vfork parent wakes. */
SEC("lsm/bprm_creds_from_file")
int BPF_PROG(end_loan)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct record *record = owns_memory(task) ? NULL : history_of(task->mm);

    /* A child that is killed inside exec stops for its tracer, still in the parent's memory. */
    if (!record || task->io_uring || task->ptrace)
        return 0;
    /* With no third party, the owner is asleep in vfork. Otherwise it may exec at any moment, and
     * the record be about other memory by the time it is changed. Hence the second look. */
    __u32 marks = record->marks;
    barrier();
    if ((marks & ~(__u32)MEMORY_SEALED) == MEMORY_LENT && history_of(task->mm))
        __sync_fetch_and_and(&record->marks, ~(__u32)MEMORY_LENT);
    return 0;
}

/* ptrace, process_vm_writev and another process's /proc/PID/mem all come through here. */
SEC("lsm/ptrace_access_check")
int BPF_PROG(check_attach, struct task_struct *target, unsigned int mode)
{
    if (!(mode & PTRACE_MODE_ATTACH))
        return 0;
    bool trusted = holds_capability(bpf_get_current_task_btf()->cred, CAP_SYS_PTRACE);
    const struct mm_struct *mm = target->mm;

    /* The caller took the memory before the target exited, and it may be a vfork parent's. */
    if (!mm && !trusted)
        return -EPERM;
    struct record *record = history_of(mm);
    if (!record)
        return 0;
    if (!trusted && (record->marks & MEMORY_SEALED))
        return -EPERM;
    __u32 marks = __sync_fetch_and_or(&record->marks, MEMORY_SHARED);
    return hook_result(!trusted && (marks & MEMORY_SEALED) ? -EPERM : 0);
}

INLINE bool name_starts_with(const struct qstr *name, __u32 first_four_bytes)
{
    __u32 start = 0;

    bpf_probe_read_kernel(&start, sizeof(start), BPF_CORE_READ(name, name));
    return start == first_four_bytes;
}

#define FOUR_BYTES(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* Whoever is handed a userfaultfd can register it, and fill a dropped page, after the check. */
SEC("lsm/inode_init_security_anon")
int BPF_PROG(note_userfaultfd, struct inode *inode, const struct qstr *name)
{
    (void)inode;
    if (name_starts_with(name, FOUR_BYTES('[', 'u', 's', 'e')))
        mark_own_memory_shared();
    return 0;
}

/* A process opens its own /proc/PID/mem with no ptrace check, and can pass the descriptor on. */
INLINE void note_memory_file(const struct file *file)
{
    if ((file->f_mode & FMODE_WRITE) && file->f_inode->i_sb->s_magic == PROC_SUPER_MAGIC &&
        name_starts_with(&file->f_path.dentry->d_name, FOUR_BYTES('m', 'e', 'm', '\0')))
        mark_own_memory_shared();
}

/* Whether the caller is alone in its address space. If so, it stays alone until its call returns:
 * the seal turns attachers away, and only the caller itself could let anyone else in. */
INLINE bool seal_memory(const struct task_struct *task)
{
    const struct mm_struct *mm = task->mm;
    struct record *record = history_under(task, mm);

    if (!record || task->ptrace)
        return false;
    /* A device or the kernel may be writing to it: AIO, pinned pages, a GPU, a virtual machine. */
    if (address_of(mm->ioctx_table) | (memory_flags(mm) & MMF_HAS_PINNED) |
        address_of(mm->notifier_subscriptions))
        return false;
    if (!LIKELY(record->marks == MEMORY_SEALED))
        __sync_val_compare_and_swap(&record->marks, 0, MEMORY_SEALED);
    return record->marks == MEMORY_SEALED;
}

static long check_mapping(struct task_struct *task, struct vm_area_struct *vma, void *doubts)
{
    (void)task;
    /* Only private anonymous memory has no vm_ops. */
    *(__u64 *)doubts = address_of(vma->vm_ops) | (vma->vm_flags & VM_DROPPABLE);
    return 0;
}

INLINE int check_page(struct task_struct *task, __u64 address)
{
    __u64 doubts = 1;
    long error = bpf_find_vma(task, address, check_mapping, &doubts, 0);

    if (LIKELY(!doubts))
        return 0;
    return error == -ENOENT ? -EFAULT : -EOPNOTSUPP;
}

/* Reads the 8 bytes at `buffer`, if only the caller's own hand can change them other than to zero.
 * Otherwise -EOPNOTSUPP, or -EFAULT. */
INLINE int read_private_value(struct task_struct *task, __u64 buffer, __u64 *value)
{
    int error = seal_memory(task) ? check_page(task, buffer) : -EOPNOTSUPP;

    if (!error && !LIKELY(buffer % PAGE_SIZE <= PAGE_SIZE - sizeof(*value)))
        error = check_page(task, buffer + sizeof(*value) - 1);
    if (error)
        return error;
    return bpf_probe_read_user(value, sizeof(*value), (void *)buffer) ? -EFAULT : 0;
}

/* Reclaim may drop a page after MADV_FREE, unless it has been written since. Lockdown takes the
 * helper away, and refuses all writes with EPERM. */
INLINE int keep_from_zero(__u8 rule_flags, __u64 buffer, __u64 *value)
{
    if (!(rule_flags & RULE_ZERO_MATTERS) || !*value)
        return 0;
    if (!may_write_user_memory)
        return -EPERM;
    return bpf_probe_write_user((void *)buffer, value, sizeof(*value)) ? -EOPNOTSUPP : 0;
}
