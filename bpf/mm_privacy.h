/* Reading a value from the caller's memory, if nobody else can write that memory.
 *
 * For write() and pwrite() the driver copies the value from user memory after the last hook that
 * can refuse. A second thread could change it in between. So a masked write is only as safe as that
 * memory is private. The hooks in mm_privacy.bpf.c keep the records that tell.
 *
 * Memory counts as private only if exec recorded it. Marking it shared allocates nothing, so it
 * cannot fail. */
#pragma once

#include "bpf/sample.h"
#include "bpf/table.h"

#define WRITE_BACK_TRIES 4

/* The record of this address space, if this task made it. */
INLINE struct mm_privacy *privacy_under(const struct task_struct *task, const struct mm_struct *mm)
{
    struct mm_privacy *record = table_find(TASKS, address_of(task));

    return record && record->ctx_id == mm->context.ctx_id ? record : NULL;
}

/* The task that made an address space stays its owner for as long as it uses it. */
INLINE struct mm_privacy *privacy_of(const struct mm_struct *mm)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): in BPF, such a load yields 0 */
    const struct task_struct *owner = mm->owner;

    return address_of(owner) ? privacy_under(owner, mm) : NULL;
}

INLINE struct mm_privacy *own_privacy(void)
{
    return privacy_of(bpf_get_current_task_btf()->mm);
}

INLINE void mark_own_mm(enum mm_mark mark)
{
    struct mm_privacy *record = own_privacy();

    if (record)
        __sync_fetch_and_or(&record->marks, mark);
}

/* Not zero if a device or the kernel may be writing to this memory: AIO, pinned pages, a GPU, a
 * virtual machine. */
INLINE __u64 outside_writers(const struct mm_struct *mm, __u64 pinned_flag)
{
    return address_of(mm->ioctx_table) | (memory_flags(mm) & pinned_flag) |
           address_of(mm->notifier_subscriptions);
}

/* Whether the caller is alone in its address space. If so, it stays alone until its call returns.
 *
 * Only the caller itself could start a thread, and it is busy in this call. That leaves another
 * process attaching to it, on another CPU, at this moment. Both sides change the same word
 * atomically. If the attach marks it first, the compare-and-swap here fails and the write is
 * refused. If the seal comes first, check_attach sees it and refuses the attach. */
INLINE bool seal_mm(const struct task_struct *task)
{
    const struct mm_struct *mm = task->mm;
    struct mm_privacy *record = privacy_under(task, mm);

    if (!record || task->ptrace)
        return false;
    /* Reading the measured flag takes instructions, so the first look goes by both candidates. */
    if (UNLIKELY(outside_writers(mm, MMF_MAY_MEAN_PINNED))) {
        barrier();
        if (outside_writers(task->mm, mmf_has_pinned))
            return false;
    }
    if (!LIKELY(record->marks == MM_SEALED))
        __sync_val_compare_and_swap(&record->marks, 0, MM_SEALED);
    return record->marks == MM_SEALED;
}

static inline long check_mapping(struct task_struct *task, struct vm_area_struct *vma, void *doubts)
{
    (void)task;
    /* Only private anonymous memory has no vm_ops. On RHEL 9.4, KSM can merge a page into one that
     * reclaim may drop. */
    *(__u64 *)doubts = address_of(vma->vm_ops) | (vma->vm_flags & (VM_DROPPABLE | VM_MERGEABLE));
    return 0;
}

INLINE int check_page(struct task_struct *task, __u64 address)
{
    __u64 doubts = 1;
    long error = bpf_find_vma(task, address, check_mapping, &doubts, 0);

    if (LIKELY(!doubts))
        return 0;
    /* The kernel has the mappings locked, as khugepaged does now and then. A hook cannot wait. */
    if (error == -EBUSY)
        return -EAGAIN;
    return error == -ENOENT ? -EFAULT : -EOPNOTSUPP;
}

/* Returns an enum hidden_page. Only for a process that is sealed. */
SUBROUTINE int read_hidden_value(__u64 buffer, __u64 *value);

/* Reads the 8 bytes at `buffer`, if nothing but reclaim can change them before the call returns.
 * -EOPNOTSUPP if something else could; -EFAULT or -EAGAIN if they cannot be reached just now. */
INLINE int read_private_value(struct task_struct *task, __u64 buffer, __u64 *value)
{
    int error = seal_mm(task) ? check_page(task, buffer) : -EOPNOTSUPP;

    if (!error && UNLIKELY(buffer % PAGE_SIZE > PAGE_SIZE - sizeof(*value)))
        error = check_page(task, buffer + sizeof(*value) - 1);
    if (error)
        return error;
    if (LIKELY(!bpf_probe_read_user(value, sizeof(*value), (void *)buffer)))
        return 0;
    return direct_map && read_hidden_value(buffer, value) != NOT_HIDDEN ? 0 : -EFAULT;
}

/* After MADV_FREE, reclaim may drop a page unless it has been written since, and the driver would
 * then copy zero in place of the value that was checked. Writing the value back prevents that.
 *
 * The write can fail for three reasons. The page may be write-protected, which lasts: -EOPNOTSUPP.
 * NUMA balancing may have hidden it, which will do if it is dirty already. Or reclaim has unmapped
 * it since it was read. Then it is gone, and the answer is -EFAULT as for any absent page, or
 * reclaim has found it dirty and put it back, and the next try succeeds. */
INLINE int dirty_value_page(__u64 buffer, __u64 value)
{
    if (!value)
        return 0;
    /* Lockdown takes the helper away, and refuses all writes with EPERM. */
    if (!may_write_user_memory)
        return -EPERM;
#pragma nounroll
    for (__u64 i = 0; i < WRITE_BACK_TRIES; i++) {
        __u64 present;

        if (!bpf_probe_write_user((void *)buffer, &value, sizeof(value)))
            return 0;
        if (bpf_probe_read_user(&present, sizeof(present), (void *)buffer))
            return direct_map && read_hidden_value(buffer, &present) == HIDDEN_DIRTY &&
                           present == value
                       ? 0
                       : -EFAULT;
        if (present != value)
            return -EFAULT;
    }
    return -EOPNOTSUPP;
}
