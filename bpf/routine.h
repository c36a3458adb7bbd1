/* The shortcut for a profiler's inner loop. It allows an access that the descriptor's ticket covers
 * and that no monitor matches. It refuses nothing: what it does not allow goes the full way. */
#pragma once

#include "bpf/counters.h"
#include "bpf/history.h"
#include "bpf/monitors.h"
#include "bpf/policy.h"

struct routine {
    struct search search;
    const struct rule_cell *rule;
    struct file_record *file;
};

INLINE bool find_routine(struct routine *routine, struct file_record *file, __u32 msr)
{
    const struct gate_state *gate = gate_state();
    struct search *search = &routine->search;

    if (!gate || is_locked_out(gate, file->uid) || gate->counting_set != program_set ||
        !open_policy(search))
        return false;
    __u64 ticket = file->ticket;
    if (!ticket_is_current(ticket, search->header))
        return false;
    routine->file = file;
    for (__u32 i = 0; i < TICKET_RULESETS; i++) {
        __u32 ruleset = ticket_ruleset(ticket, i);

        if (!ruleset)
            return false;
        routine->rule = find_rule(search->policy, search->header, ruleset, msr);
        if (routine->rule)
            return true;
    }
    return false;
}

INLINE bool is_watched(const struct routine *routine, enum operation operation, __u64 value)
{
    const struct policy_header *header = routine->search.header;

    if (!header->monitor_count)
        return false;
    __u64 access = access_word((__u32)routine->rule->key, routine->file->slot.cpu, operation) |
                   (__u64)(operation == OP_WRITE) << EVENT_VALUED_SHIFT;
    return matching_units(header->generation, header->monitor_count, access, value,
                          routine->file->uid);
}

INLINE bool allow_routine_read(struct file_record *file, __u32 msr)
{
    struct routine routine;

    if (!find_routine(&routine, file, msr) || is_watched(&routine, OP_READ, 0))
        return false;
    __sync_fetch_and_add(&file->allowed[OP_READ], 1);
    return true;
}

INLINE bool rule_allows(const struct routine *routine, __u64 value)
{
    __u32 cpu = routine->file->slot.cpu;

    return judge_write(routine->search.policy, routine->rule, cpu, &value).reason == REASON_ALLOWED;
}

INLINE bool finish_routine_write(const struct routine *routine, __u64 value)
{
    const struct rule_cell *rule = routine->rule;
    struct file_record *file = routine->file;
    struct verdict busy;

    if (is_watched(routine, OP_WRITE, value))
        return false;
    if (rule->role &&
        !claim_for(file->uid, file->slot.cpu, rule->role, rule->counter, value, &busy))
        return false;
    __sync_fetch_and_add(&file->allowed[OP_WRITE], 1);
    return true;
}

/* These two are not inlined, so that their stack does not add to that of the full way. */

/* For a value that the driver has copied. */
static SUBROUTINE bool allow_routine_value(struct file_record *file, __u32 msr, __u64 value)
{
    struct routine routine;

    return find_routine(&routine, file, msr) && rule_allows(&routine, value) &&
           finish_routine_write(&routine, value);
}

/* For a value that is still in the caller's memory. */
static SUBROUTINE bool allow_routine_buffer(struct file_record *file, __u32 msr,
                                            struct task_struct *task, __u64 buffer)
{
    struct routine routine;
    __u64 value = 0;

    if (!find_routine(&routine, file, msr) || !(routine.rule->flags & RULE_WRITABLE))
        return false;
    if (routine.rule->flags & RULE_ANY_VALUE) {
        if (routine.search.header->monitor_count &&
            bpf_probe_read_user(&value, sizeof(value), (void *)buffer))
            return false;
    } else if (read_private_value(task, buffer, &value) || !rule_allows(&routine, value) ||
               keep_from_zero(routine.rule->flags, buffer, &value)) {
        return false;
    }
    return finish_routine_write(&routine, value);
}
