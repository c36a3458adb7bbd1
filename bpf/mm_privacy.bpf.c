/* The hooks that record which address spaces nobody else can write. mm_privacy.h says why. */
#include "bpf/mm_privacy.h"

#include "bpf/hidden_page.h"
#include "bpf/inherited.h"

#include <linux/capability.h>
#include <linux/sched.h>

#define USERFAULTFD "[userfaultfd]"

SUBROUTINE int read_hidden_value(__u64 buffer, __u64 *value)
{
    return (int)(value ? read_hidden_page(direct_map, VM_READ, buffer, value) : NOT_HIDDEN);
}

INLINE bool owns_mm(const struct task_struct *task)
{
    return address_of(task->mm->owner) == address_of(task);
}

/* Other hooks may be away then, and the loader empties the tables before it wakes the gate. */
INLINE bool records_are_void(void)
{
    return READ_ONCE(state.rest) == ASLEEP;
}

/* No one can reach the new address space yet: exec still holds exec_update_lock. */
SEC("lsm/bprm_committed_creds")
int BPF_PROG(record_exec)
{
    if (records_are_void())
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct mm_privacy *record = table_find(TASKS, address_of(task));

    if (!record)
        record = table_add(TASKS, address_of(task));
    if (record) {
        record->marks = holds_unknown_driver() ? MM_DRIVER : 0;
        record->ctx_id = task->mm->context.ctx_id;
    }
    return 0;
}

SEC("lsm/task_free")
int BPF_PROG(forget_task, struct task_struct *task)
{
    if (records_are_void())
        return 0;

    struct mm_privacy *privacy = table_find(TASKS, address_of(task));
    struct ioctl_note *note = find_ioctl_note(task);

    if (privacy)
        table_remove(TASKS, privacy);
    if (note)
        table_remove(IOCTLS, note);
    return 0;
}

/* A child that shares its parent's memory makes it shared for good, with one exception. popen and
 * system use vfork, whose parent sleeps until the child execs or exits. That is only a loan, which
 * end_loan can take back. A second borrower could outlive the parent's sleep, so it gets no loan.
 *
 * A child that shares the table of descriptors can put any driver's there, past every hook. */
SEC("lsm/task_alloc")
int BPF_PROG(note_clone, struct task_struct *child, unsigned long flags)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct mm_privacy *record = flags & (CLONE_VM | CLONE_FILES) ? privacy_of(task->mm) : NULL;

    (void)child;
    if (!record)
        return 0;
    bool by_vfork = (flags & (CLONE_VFORK | CLONE_THREAD | CLONE_FILES)) == CLONE_VFORK;
    bool loan = by_vfork && owns_mm(task) && !(record->marks & MM_LENT);

    __sync_fetch_and_or(&record->marks, loan ? MM_LENT : MM_SHARED);
    return 0;
}

/* A vfork child is about to exec. This is the last hook before exec's point of no return, and
 * before the parent wakes.
 *
 * The record belongs to the parent's task, and is reused if the parent execs. If the loan is the
 * only mark, the parent is asleep in vfork and cannot. But if the memory is also shared, the caller
 * may be some other child, whose parent runs. That parent could exec and vfork again between the
 * lookup and the reading of the marks, and the caller would end a loan that is not its own. So the
 * record is looked up a second time after the marks are read, which fails if it was reused. */
SEC("lsm/bprm_creds_from_file")
int BPF_PROG(end_loan)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct mm_privacy *record = owns_mm(task) || records_are_void() ? NULL : privacy_of(task->mm);

    /* The child's I/O can outlast its exec. And a traced child that is killed inside exec stops
     * for its tracer, still in the parent's memory. */
    if (!record || task->io_uring || task->ptrace)
        return 0;
    __u32 marks = record->marks;
    barrier();
    if ((marks & ~(__u32)MM_SEALED) == MM_LENT && privacy_of(task->mm))
        __sync_fetch_and_and(&record->marks, ~(__u32)MM_LENT);
    return 0;
}

/* ptrace, process_vm_writev and another process's /proc/PID/mem all come through here. seal_mm
 * describes the race with a write. */
SEC("lsm/ptrace_access_check")
int BPF_PROG(check_attach, struct task_struct *target, unsigned int mode)
{
    if (!(mode & PTRACE_MODE_ATTACH))
        return 0;
    bool trusted = holds_capability(bpf_get_current_task_btf()->cred, CAP_SYS_PTRACE);
    const struct mm_struct *mm = target->mm;

    /* The target is exiting. The caller may have taken hold of its memory just before, and that
     * memory may be a vfork parent's, whose record can no longer be found from here. */
    if (!mm && !trusted)
        return -EPERM;
    struct mm_privacy *record = privacy_of(mm);
    if (!record)
        return 0;
    /* Looking first keeps a refused attach from marking the target, and so ending its writes. */
    if (!trusted && (record->marks & MM_SEALED))
        return -EPERM;
    __u32 marks = __sync_fetch_and_or(&record->marks, MM_SHARED);
    return hook_result(!trusted && (marks & MM_SEALED) ? -EPERM : 0);
}

/* Whoever is handed a userfaultfd can register it, and fill a dropped page, after the check. */
SEC("lsm/inode_init_security_anon")
int BPF_PROG(note_userfaultfd, struct inode *inode, const struct qstr *name)
{
    char text[sizeof(USERFAULTFD)] = "";

    (void)inode;
    bpf_probe_read_kernel_str(text, sizeof(text), BPF_CORE_READ(name, name));
    if (bpf_strncmp(text, sizeof(text), USERFAULTFD) == 0)
        mark_own_mm(MM_SHARED);
    return 0;
}
