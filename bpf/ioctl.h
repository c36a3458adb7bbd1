/* X86_IOC_WRMSR_REGS: the driver copies the registers and then asks about lockdown, so that hook
 * can check the driver's own copy, whatever other threads do. */
#pragma once

#include "bpf/frames.h"
#include "bpf/history.h"
#include "bpf/outcome.h"

#include <asm/msr.h>

#define TERMINAL_IOCTLS 'T'
#define VHOST_SET_OWNER _IO(0xaf, 0x01)

struct ioctl_registers {
    __u32 eax, ecx, edx, ebx, esp, ebp, esi, edi;
};

/* locked_down is not told the file, and the descriptor may name another one by then. */
INLINE int note_ioctl(struct task_struct *task, const struct opener *opener)
{
    __u64 key = address_of(task);
    struct opener *note = bpf_map_lookup_elem(&ioctls, &key);

    if (note)
        *note = *opener;
    else if (opener->file && bpf_map_update_elem(&ioctls, &key, opener, BPF_NOEXIST))
        return -ENOMEM;
    return 0;
}

static SUBROUTINE int check_ioctl(const struct file *file, __u32 command)
{
    /* Before Linux 6.4 a vhost worker borrows the caller's memory without a clone. */
    if (command == VHOST_SET_OWNER)
        mark_own_memory_shared();
    /* isatty and FIOCLEX have this type. They never reach a register. */
    if (!has_msr_major(file->f_inode) || _IOC_TYPE(command) == TERMINAL_IOCTLS)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct query query = {.operation = command == X86_IOC_WRMSR_REGS ? OP_WRITE : OP_READ};

    if (!is_confined(file))
        return note_ioctl(task, &query.opener);
    query.opener = opener_of(file);
    /* No hook follows the copy in X86_IOC_RDMSR_REGS. A 32-bit call has another number. */
    if (command != X86_IOC_WRMSR_REGS || syscall_registers(task)->orig_ax != __NR_ioctl)
        return refuse(&query, REASON_UNCHECKABLE);
    return note_ioctl(task, &query.opener);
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

static SUBROUTINE int check_driver_copy(const void *context, __u64 task)
{
    const struct opener *opener = bpf_map_lookup_elem(&ioctls, &task);

    if (!opener || !opener->file)
        return 0;
    struct query query = {.opener = *opener, .operation = OP_WRITE, .value_state = VALUE_FIXED};
    struct ioctl_registers copy;

    if (!read_kernel_copy(context, FRAME_IOCTL, &copy, sizeof(copy)))
        return refuse(&query, REASON_UNCHECKABLE);
    /* These reach the CPU too, and edi is the password to AMD's hidden registers. */
    if (copy.ebx | copy.ebp | copy.esi | copy.edi)
        return refuse(&query, REASON_UNLISTED);

    const struct file_slot *slot = find_slot(query.opener.file);
    query.ticket = slot ? slot->ticket : 0;
    query.msr = copy.ecx;
    query.value = (__u64)copy.edx << 32 | copy.eax;
    query.known = KNOWN_MSR | KNOWN_VALUE;
    consult_policy(&query);
    return conclude(&query, 0);
}

SEC("lsm/locked_down")
int BPF_PROG(check_registers, int reason)
{
    if (reason != (int)bpf_core_enum_value(enum lockdown_reason, LOCKDOWN_MSR))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();

    /* write() comes here too, and has been checked already. */
    if (syscall_registers(task)->orig_ax != __NR_ioctl)
        return 0;
    return hook_result(check_driver_copy(ctx, address_of(task)));
}
