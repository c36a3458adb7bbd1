/* read, write, pread and pwrite. This hook runs for every file on the machine. */
#pragma once

#include "bpf/frames.h"
#include "bpf/history.h"
#include "bpf/outcome.h"

#define NO_SYSCALL (~0ULL)

/* The hook is told neither offset nor buffer, so they come from the system call's registers. Those
 * belong to another call in io_uring's task work and in its workers. No 32-bit call that reaches
 * this hook has one of the four numbers that are accepted. */
INLINE __u64 trusted_syscall(const struct task_struct *task, const struct pt_regs *registers)
{
    if (task->io_uring || (task->flags & (PF_IO_WORKER | PF_KTHREAD)))
        return NO_SYSCALL;
    return registers->orig_ax;
}

/* A shortcut for a profiler's inner loop: allows, and counts, an access that the descriptor's
 * ticket covers and that needs nothing else done. Whatever it does not allow goes the full way. */
INLINE bool allow_routine(struct file_slot *slot, const struct file *file, enum operation operation,
                          __u64 offset)
{
    const struct gate_state *gate = gate_state();
    const struct rule_cell *rule = NULL;
    __u64 ticket = slot->ticket;
    struct search search;

    if (offset >> 32 || !gate || gate->lockouts || gate->counting_set != program_set ||
        !open_policy(&search) || !ticket_is_current(ticket, search.header))
        return false;
    for (__u32 i = 0; i < TICKET_RULESETS && !rule; i++) {
        if (!ticket_ruleset(ticket, i))
            return false;
        rule = find_rule(search.policy, search.header, ticket_ruleset(ticket, i), (__u32)offset);
    }
    if (!rule || (operation == OP_WRITE && (!(rule->flags & RULE_ANY_VALUE) || rule->role)))
        return false;
    if (search.header->monitor_count &&
        (operation == OP_WRITE ||
         matching_units(search.header->generation, search.header->monitor_count,
                        access_word((__u32)offset, cpu_of_device(file->f_inode), OP_READ), 0,
                        slot->uid)))
        return false;
    __sync_fetch_and_add(&slot->allowed[operation], 1);
    return true;
}

/* Decides a write whose rule depends on the value. Returns 0, or an errno that is no refusal. */
SUBROUTINE int decide_by_value(struct query *query, __u64 buffer)
{
    if (!query)
        return -EACCES;
    int is_private = is_private_value(buffer);

    query->value_state = is_private ? VALUE_FIXED : VALUE_MUTABLE;
    if (is_private) {
        if (is_private < 0 ||
            bpf_probe_read_user(&query->value, sizeof(query->value), (void *)buffer))
            return -EFAULT;
        query->known |= KNOWN_VALUE;
    }
    consult_policy(query);
    if (query->verdict.reason != REASON_ALLOWED || !(query->rule_flags & RULE_ZERO_MATTERS) ||
        !query->value)
        return 0;

    /* Reclaim may drop a page after MADV_FREE, unless it has been written since. Lockdown takes
     * this helper away, and refuses all writes with the same errno. */
    if (!may_write_user_memory)
        return -EPERM;
    if (bpf_probe_write_user((void *)buffer, &query->value, sizeof(query->value)))
        query->verdict.reason = REASON_NEEDS_RUN;
    return 0;
}

static SUBROUTINE int check_in_full(const void *context, const struct file *file,
                                    const struct file_slot *slot, enum operation operation)
{
    if (!is_confined(file))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *registers = syscall_registers(task);
    struct query query = {
        .opener = opener_of(file), .ticket = slot ? slot->ticket : 0, .operation = (__u8)operation};
    bool writing = operation == OP_WRITE;
    __u64 call = trusted_syscall(task, registers);
    __u64 offset = registers->r10;

    /* For read and write, another thread can move f_pos after the kernel has copied it. */
    if (call != (writing ? __NR_pwrite64 : __NR_pread64) &&
        (call != (writing ? __NR_write : __NR_read) ||
         !read_kernel_copy(context, writing ? FRAME_WRITE : FRAME_READ, &offset, sizeof(offset))))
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

static SUBROUTINE int check_msr_transfer(const void *context, const struct file *file, int mask)
{
    struct file_slot *slot = find_slot(address_of(file));

    if (slot) {
        struct task_struct *task = bpf_get_current_task_btf();
        const struct pt_regs *registers = syscall_registers(task);
        __u64 call = trusted_syscall(task, registers);

        if (mask & MAY_WRITE
                ? call == __NR_pwrite64 && registers->dx == sizeof(__u64) &&
                      allow_routine(slot, file, OP_WRITE, registers->r10)
                : call == __NR_pread64 && allow_routine(slot, file, OP_READ, registers->r10))
            return 0;
    }
    return check_in_full(context, file, slot, mask & MAY_WRITE ? OP_WRITE : OP_READ);
}

SEC("lsm/file_permission")
int BPF_PROG(check_transfer, struct file *file, int mask)
{
    if (!has_msr_major(file->f_inode))
        return 0;
    return hook_result(check_msr_transfer(ctx, file, mask));
}
