/* read, write, pread and pwrite. This hook runs for every file on the machine. */
#pragma once

#include "bpf/frames.h"
#include "bpf/history.h"
#include "bpf/outcome.h"
#include "bpf/routine.h"

#define NO_OFFSET (~0ULL)

/* The hook is told neither offset nor buffer, so they come from the system call's registers. Those
 * belong to another call in io_uring's task work and in its workers. No 32-bit call that reaches
 * this hook has one of the four numbers that are accepted. */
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

/* These two return 0, or an errno that is no refusal of the gate's. */

SUBROUTINE int fetch_value(struct query *query, __u64 buffer)
{
    if (!query)
        return -EACCES;
    int error = read_private_value(bpf_get_current_task_btf(), buffer, &query->value);

    query->value_state = error ? VALUE_MUTABLE : VALUE_FIXED;
    query->known |= error ? 0 : KNOWN_VALUE;
    return error == -EFAULT ? error : 0;
}

INLINE int decide_by_value(struct query *query, __u64 buffer)
{
    int error = fetch_value(query, buffer);

    if (error)
        return error;
    consult_policy(query);
    if (query->verdict.reason == REASON_ALLOWED)
        error = keep_from_zero(query->rule_flags, buffer, &query->value);
    if (error != -EOPNOTSUPP)
        return error;
    query->verdict.reason = REASON_NEEDS_RUN;
    return 0;
}

SUBROUTINE int check_in_full(__u64 context, __u64 file, enum operation operation)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *registers = syscall_registers(task);
    __u64 offset = offset_of_call(context, task, registers, operation);
    bool writing = operation == OP_WRITE;
    struct query query;

    start_query(&query, file, operation);
    if (offset == NO_OFFSET)
        return refuse(&query, REASON_UNCHECKABLE);
    /* The driver would cut it down to some other register. */
    if (offset >> 32)
        return refuse(&query, REASON_UNLISTED);
    query.msr = (__u32)offset;
    query.known = KNOWN_MSR;
    if (writing && registers->dx != sizeof(__u64))
        return registers->dx % sizeof(__u64) ? -EINVAL : refuse(&query, REASON_UNCHECKABLE);

    consult_policy(&query);
    __u64 buffer = writing ? registers->si : 0;
    int error = query.verdict.reason == REASON_NEEDS_RUN ? decide_by_value(&query, buffer) : 0;
    return error ? error : conclude(&query, buffer);
}

struct hook_arguments {
    const struct file *file;
    __u64 mask;
};

INLINE enum operation operation_of(const struct hook_arguments *hook)
{
    return hook->mask & MAY_WRITE ? OP_WRITE : OP_READ;
}

INLINE bool allow_routine(const struct hook_arguments *hook, struct routine *routine,
                          enum operation operation)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *registers = syscall_registers(task);
    __u64 offset = offset_of_call(address_of(hook), task, registers, operation);

    if (offset >> 32)
        return false;
    routine->msr = (__u32)offset;
    if (operation == OP_READ)
        return allow_routine_read(routine);
    return registers->dx == sizeof(__u64) && allow_routine_buffer(routine, task, registers->si);
}

SEC("lsm/file_permission")
int check_transfer(const struct hook_arguments *hook)
{
    __u32 device = hook->file->f_inode->i_rdev;

    if (!has_msr_major(device))
        return 0;
    /* On the stack, so that it takes none of the few registers from the shortcut. */
    const struct hook_arguments *volatile parked = hook;
    struct routine routine = {.file = find_file(address_of(hook->file)), .cpu = minor_of(device)};

    /* Each operation gets a copy of its own, free of the other's branches. */
    if (routine.file && (operation_of(hook) == OP_WRITE ? allow_routine(hook, &routine, OP_WRITE)
                                                        : allow_routine(hook, &routine, OP_READ)))
        return 0;
    hook = parked;
    /* Asked of a recorded file too, since its opener may have become exempt. */
    if (!is_confined(hook->file))
        return 0;
    return hook_result(check_in_full(address_of(hook), address_of(hook->file), operation_of(hook)));
}
