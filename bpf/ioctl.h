/* X86_IOC_WRMSR_REGS: the driver copies the registers and then asks about lockdown, so that hook
 * can check the driver's own copy, whatever other threads do. */
#pragma once

#include "bpf/frames.h"
#include "bpf/history.h"
#include "bpf/outcome.h"
#include "bpf/routine.h"

#include <asm/msr.h>

#define TERMINAL_IOCTLS 'T'
#define VHOST_SET_OWNER _IO(0xaf, 0x01)

struct ioctl_registers {
    __u32 eax, ecx, edx, ebx, esp, ebp, esi, edi;
};

/* locked_down is not told the file, and the descriptor may name another one by then. */
INLINE int note_ioctl(const struct task_struct *task, __u64 confined_file, __u32 cpu)
{
    struct record *note = table_find(IOCTLS, address_of(task));

    if (!note && confined_file)
        note = table_add(IOCTLS, address_of(task));
    if (!note)
        return confined_file ? -ENOMEM : 0;
    note->file = confined_file;
    note->cpu = cpu;
    return 0;
}

INLINE int refuse_ioctl(__u64 file, __u32 command)
{
    struct query query;

    start_query(&query, file, command == X86_IOC_WRMSR_REGS ? OP_WRITE : OP_READ);
    return refuse(&query, REASON_UNCHECKABLE);
}

INLINE int check_ioctl(const struct file *file, __u32 command)
{
    /* Before Linux 6.4 a vhost worker borrows the caller's memory without a clone. */
    if (command == VHOST_SET_OWNER)
        mark_own_memory_shared();
    /* isatty and FIOCLEX have this type. They never reach a register. */
    if (!has_msr_major(file->f_inode->i_rdev) || _IOC_TYPE(command) == TERMINAL_IOCTLS)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();

    if (!is_confined(file))
        return note_ioctl(task, 0, 0);
    /* No hook follows the copy in X86_IOC_RDMSR_REGS. A 32-bit call has another number. */
    if (command != X86_IOC_WRMSR_REGS || syscall_registers(task)->orig_ax != __NR_ioctl)
        return refuse_ioctl(address_of(file), command);
    return note_ioctl(task, address_of(file), minor_of(file->f_inode->i_rdev));
}

SEC("lsm/file_ioctl")
int BPF_PROG(check_ioctl_64, struct file *file, unsigned int command)
{
    return hook_result(check_ioctl(file, command));
}

SEC("lsm/file_ioctl_compat")
int BPF_PROG(check_ioctl_32, struct file *file, unsigned int command)
{
    return hook_result(check_ioctl(file, command));
}

INLINE __u64 value_in(const struct ioctl_registers *copy)
{
    return (__u64)copy->edx << 32 | copy->eax;
}

/* These reach the CPU too, and edi is the password to AMD's hidden registers. */
INLINE bool has_extra_registers(const struct ioctl_registers *copy)
{
    return copy->ebx | copy->ebp | copy->esi | copy->edi;
}

SUBROUTINE int check_copy_in_full(__u64 file, const struct ioctl_registers *copy)
{
    struct query query;

    start_query(&query, file, OP_WRITE);
    if (!copy)
        return refuse(&query, REASON_UNCHECKABLE);
    if (has_extra_registers(copy))
        return refuse(&query, REASON_UNLISTED);
    query.msr = copy->ecx;
    query.value = value_in(copy);
    query.value_state = VALUE_FIXED;
    query.known = KNOWN_MSR | KNOWN_VALUE;
    consult_policy(&query);
    return conclude(&query, 0);
}

SUBROUTINE int check_driver_copy(__u64 context)
{
    const struct record *note = table_find(IOCTLS, address_of(bpf_get_current_task_btf()));
    struct ioctl_registers copy;

    if (!note || !note->file)
        return 0;
    if (!read_kernel_copy(context, FRAME_IOCTL, &copy, sizeof(copy)))
        return check_copy_in_full(note->file, NULL);
    struct routine routine = {.file = find_file(note->file), .cpu = note->cpu, .msr = copy.ecx};

    if (routine.file && !has_extra_registers(&copy) &&
        allow_routine_value(&routine, value_in(&copy)))
        return 0;
    return check_copy_in_full(note->file, &copy);
}

SEC("lsm/locked_down")
int check_registers(const __u64 *reason)
{
    /* write() comes here too, and has been checked already. */
    if (syscall_registers(bpf_get_current_task_btf())->orig_ax != __NR_ioctl ||
        (int)*reason != (int)bpf_core_enum_value(enum lockdown_reason, LOCKDOWN_MSR))
        return 0;
    return hook_result(check_driver_copy(address_of(reason)));
}
