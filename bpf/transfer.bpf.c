/* read, write, pread and pwrite. This hook runs for every file on the machine. */
#include "bpf/access.h"
#include "bpf/frames.h"

#define NO_OFFSET (~0ULL)

struct file_permission_arguments {
    const struct file *file;
    __u64 mask;
};

/* The hook is told neither offset nor buffer, so they come from the system call's saved registers.
 * In io_uring's task work and in its workers, those belong to another call. No 32-bit call that
 * reaches this hook has one of the four numbers that are accepted. */
INLINE __u64 offset_of_call(__u64 context, const struct task_struct *task,
                            const struct pt_regs *registers, enum operation operation)
{
    bool writing = operation == OP_WRITE;
    __u64 offset;

    if (address_of(task->io_uring) | (task->flags & (PF_IO_WORKER | PF_KTHREAD)))
        return NO_OFFSET;
    __u64 call = registers->orig_ax;
    if (LIKELY(call == (writing ? __NR_pwrite64 : __NR_pread64)))
        return opaque(registers->r10);
    /* Not f_pos: another thread can move that after the kernel has copied it. */
    if (call == (writing ? __NR_write : __NR_read) &&
        read_kernel_copy(context, writing ? FRAME_WRITE : FRAME_READ, &offset, sizeof(offset)))
        return offset;
    return NO_OFFSET;
}

INLINE int check_call(__u64 context, const struct policy_view *view,
                      const struct descriptor *descriptor, __u32 cpu, enum operation operation)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *registers = syscall_registers(task);
    __u64 offset = offset_of_call(context, task, registers, operation);
    struct access access = {.msr = (__u32)offset,
                            .cpu = cpu,
                            .uid = descriptor->uid,
                            .operation = (__u8)operation,
                            .known = KNOWN_MSR};

    /* The driver would cut a larger offset down to the number of some other register. */
    if (UNLIKELY(offset >> 32)) {
        access.msr = access.known = 0;
        return refuse_for(&access, offset == NO_OFFSET ? REASON_UNCHECKABLE : REASON_UNLISTED, 0);
    }
    if (operation == OP_READ)
        return check_access(view, descriptor, OP_READ, &access, NULL);

    /* The driver would write each value in turn, and only the first would have been checked. */
    __u64 size = registers->dx;
    if (UNLIKELY(size != sizeof(__u64)))
        return size % sizeof(__u64) ? -EINVAL : refuse_for(&access, REASON_UNCHECKABLE, 0);
    const struct user_buffer buffer = {task, registers->si};
    return check_access(view, descriptor, OP_WRITE, &access, &buffer);
}

SEC("lsm/file_permission")
int check_transfer(const struct file_permission_arguments *hook)
{
    __u32 device = hook->file->f_inode->i_rdev;

    if (!has_msr_major(device))
        return 0;
    const __u64 file = address_of(hook->file);
    const struct file_record *record = find_file_record(file);

    if (!record && !is_confined(hook->file))
        return 0;
    const struct descriptor descriptor = describe(file, record);
    struct policy_view view;

    if (UNLIKELY(!open_policy(&view)))
        return -EACCES;
    /* A descriptor with a record was confined when it was opened. Only an exemption can end that.
     */
    if (UNLIKELY(view.header->exemption_count) && !is_confined(hook->file))
        return 0;
    /* Each operation gets its own inlined copy of the code, free of the other's branches. */
    if (hook->mask & MAY_WRITE)
        return hook_result(
            check_call(address_of(hook), &view, &descriptor, minor_of(device), OP_WRITE));
    return hook_result(check_call(address_of(hook), &view, &descriptor, minor_of(device), OP_READ));
}
