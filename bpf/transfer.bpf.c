/* read, write, pread and pwrite. This hook runs for every file on the machine. */
#include "bpf/access.h"
#include "bpf/frames.h"
#include "bpf/refusal.h"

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

/* Fills in the register and the buffer. Returns REASON_ALLOWED if the call is one that can be
 * checked, and otherwise the reason to refuse it. */
INLINE enum reason describe_call(__u64 context, struct access *access, struct user_buffer *buffer)
{
    buffer->task = bpf_get_current_task_btf();
    const struct pt_regs *registers = syscall_registers(buffer->task);
    __u64 offset = offset_of_call(context, buffer->task, registers, access->operation);

    /* The driver would cut a larger offset down to the number of some other register. */
    if (UNLIKELY(offset >> 32))
        return offset == NO_OFFSET ? REASON_UNCHECKABLE : REASON_UNLISTED;
    access->msr = (__u32)offset;
    access->known = KNOWN_MSR;
    if (access->operation == OP_READ)
        return REASON_ALLOWED;
    /* The driver would write each value in turn, and only the first would have been checked. */
    if (UNLIKELY(registers->dx != sizeof(__u64)))
        return REASON_UNCHECKABLE;
    buffer->address = registers->si;
    return REASON_ALLOWED;
}

INLINE bool try_cache(__u64 context, const struct file_record *record, __u16 cpu,
                      enum operation operation)
{
    struct access access = {.cpu = cpu, .operation = (__u8)operation};
    struct user_buffer buffer = {0};

    return describe_call(context, &access, &buffer) == REASON_ALLOWED &&
           try_cached_rule(record, &access, operation == OP_WRITE ? &buffer : NULL);
}

/* Returns what the hook returns. `obstacle` is describe_call's result, and `address` that of a
 * write's value. Not inlined, or the verifier would go over the search for each way that leads to
 * it. */
SUBROUTINE int search_or_refuse(__u64 file, struct access *access, enum reason obstacle,
                                __u64 address)
{
    const struct user_buffer buffer = {bpf_get_current_task_btf(), address};
    struct verdict verdict = {.reason = (__u8)obstacle};

    if (!access)
        return -EACCES;

    const struct user_buffer *if_writing = access->operation == OP_WRITE ? &buffer : NULL;

    barrier_var(if_writing); /* or clang tests a flag, and the verifier sees no proof */
    if (obstacle != REASON_ALLOWED)
        access->job = last_job_of(file);
    else if (try_all_grants(file, access, if_writing, &verdict))
        return 0;
    return refuse(access, &verdict, address);
}

INLINE int check_without_cache(const struct file_permission_arguments *hook)
{
    const struct file *file = hook->file;
    struct access access = {.cpu = cpu_of(file->f_inode->i_rdev),
                            .uid = file->f_cred->euid.val,
                            .operation = hook->mask & MAY_WRITE ? OP_WRITE : OP_READ};
    struct user_buffer buffer = {0};
    enum reason obstacle = describe_call(address_of(hook), &access, &buffer);

    /* The driver's own answer to a size that is no whole number of values. */
    if (obstacle != REASON_ALLOWED && access.known &&
        syscall_registers(buffer.task)->dx % sizeof(__u64))
        return -EINVAL;
    return search_or_refuse(address_of(file), &access, obstacle, buffer.address);
}

SEC("lsm/file_permission")
int check_transfer(const struct file_permission_arguments *hook)
{
    __u32 device = hook->file->f_inode->i_rdev;

    if (!has_msr_major(device))
        return 0;
    /* On the stack, so that it takes none of the few registers. */
    const struct file_permission_arguments *volatile parked = hook;
    const struct file_record *record = find_file_record(address_of(hook->file));

    const __u16 cpu = cpu_of((__u32)opaque(device));

    /* Each operation gets its own inlined copy of the code, free of the other's branches. */
    if (record && (hook->mask & MAY_WRITE ? try_cache(address_of(hook), record, cpu, OP_WRITE)
                                          : try_cache(address_of(hook), record, cpu, OP_READ)))
        return 0;
    hook = parked;
    /* A descriptor that has a record is asked too, since its opener may have become exempt. */
    return is_confined(hook->file) ? hook_result(check_without_cache(hook)) : 0;
}
