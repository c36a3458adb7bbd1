/* The driver's ioctls. For X86_IOC_WRMSR_REGS the driver first copies the caller's registers, and
 * then asks whether the kernel is locked down. So that hook can check the driver's own copy,
 * whatever other threads do to the original. */
#include "bpf/access.h"
#include "bpf/answers.h"
#include "bpf/drivers.h"
#include "bpf/frames.h"
#include "bpf/refusal.h"

#include <asm/msr.h>

#define TERMINAL_IOCTLS 'T'

struct ioctl_registers {
    __u32 eax, ecx, edx, ebx, esp, ebp, esi, edi;
};

/* locked_down is not told the file. It cannot look the descriptor up either, since another thread
 * may have made that number name another file by then. So this hook leaves it a note. */
INLINE int note_ioctl(const struct task_struct *task, __u64 confined_file, __u16 cpu)
{
    struct ioctl_note *note = find_ioctl_note(task);

    if (!note && confined_file)
        note = table_add(IOCTLS, address_of(task));
    if (!note)
        return confined_file ? -ENOMEM : 0;
    note->file = confined_file;
    note->cpu = cpu;
    return 0;
}

INLINE int check_ioctl(const struct file *file, __u32 command, __u64 argument, bool compat)
{
    __u32 device = file->f_inode->i_rdev;

    if (!has_msr_major(device)) {
        note_other_ioctl(file, command);
        return 0;
    }
    /* isatty and FIOCLEX have this type. They never reach a register. */
    if (_IOC_TYPE(command) == TERMINAL_IOCTLS)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();

    if (!is_confined(file))
        return note_ioctl(task, 0, 0);
    /* A 32-bit call has another number. Not every kernel has a hook of its own for those. */
    if (!compat &&
        LIKELY(command == X86_IOC_WRMSR_REGS && syscall_registers(task)->orig_ax == __NR_ioctl))
        return note_ioctl(task, address_of(file), cpu_of(device));

    struct access access = {.cpu = cpu_of(device),
                            .uid = file->f_cred->euid.val,
                            .operation = command == X86_IOC_WRMSR_REGS ? OP_WRITE : OP_READ};

    /* Only one of the two programs answers questions, so that `load` verifies their code once. */
    if (!compat && is_question(command))
        return answer(address_of(file), &access, command, argument);
    access.job = last_job_of(address_of(file));
    /* That includes X86_IOC_RDMSR_REGS, in which no hook follows the driver's copy. */
    return refuse(&access, &(struct verdict){.reason = REASON_UNCHECKABLE}, 0);
}

SEC("lsm/file_ioctl")
int BPF_PROG(check_ioctl_64, struct file *file, unsigned int command, unsigned long argument)
{
    return hook_result(check_ioctl(file, command, argument, false));
}

SEC("lsm/file_ioctl_compat")
int BPF_PROG(check_ioctl_32, struct file *file, unsigned int command, unsigned long argument)
{
    return hook_result(check_ioctl(file, command, argument, true));
}

/* Fills in the register and the value. Returns REASON_ALLOWED if the call is one that can be
 * checked, and otherwise the reason to refuse it. */
INLINE enum reason describe_ioctl(__u64 context, struct access *access)
{
    struct ioctl_registers copy;

    if (!read_kernel_copy(context, FRAME_IOCTL, &copy, sizeof(copy)))
        return REASON_UNCHECKABLE;
    /* These reach the CPU too, and edi is the password to AMD's hidden registers. */
    if (copy.ebx | copy.ebp | copy.esi | copy.edi)
        return REASON_UNLISTED;
    access->msr = copy.ecx;
    access->value = (__u64)copy.edx << 32 | copy.eax;
    access->value_trusted = true;
    access->known = KNOWN_MSR;
    return REASON_ALLOWED;
}

/* Not inlined, so that write() does not pay for saving the registers that this needs. */
SUBROUTINE int check_writing_ioctl(__u64 context)
{
    const struct ioctl_note *note = find_ioctl_note(bpf_get_current_task_btf());

    if (!note || !note->file)
        return 0;
    struct access described = {.cpu = note->cpu, .operation = OP_WRITE};
    const enum reason obstacle = describe_ioctl(context, &described);
    const struct file_record *record = find_file_record(note->file);

    if (LIKELY(obstacle == REASON_ALLOWED && record && try_cached_rule(record, &described, NULL)))
        return 0;
    /* A copy, so that the other can stay in registers. */
    struct access access = described;
    struct verdict verdict = {.reason = (__u8)obstacle};

    access.uid = opener_uid(note->file);
    access.job = record ? record->job : 0;
    if (obstacle == REASON_ALLOWED && try_all_grants(note->file, &access, NULL, &verdict))
        return 0;
    return refuse(&access, &verdict, 0);
}

SEC("lsm/locked_down")
int check_registers(const __u64 *reason)
{
    /* On the stack, so that no register has to be saved. */
    const __u64 *volatile context = reason;

    /* write() comes here too, and has been checked already. */
    if (syscall_registers(bpf_get_current_task_btf())->orig_ax != __NR_ioctl ||
        (int)*context != (int)bpf_core_enum_value(enum lockdown_reason, LOCKDOWN_MSR))
        return 0;
    return hook_result(check_writing_ioctl(address_of(context)));
}
