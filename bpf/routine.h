/* The shortcut for a profiler's inner loop. It allows an access that the descriptor's ticket covers
 * and that no monitor matches. It refuses nothing: what it does not allow goes the full way. */
#pragma once

#include "bpf/history.h"
#include "bpf/outcome.h"

struct routine {
    const struct record *file;
    __u32 cpu;
    __u32 msr;
    /* Set by find_routine. */
    void *policy;
    const struct rule_cell *rule;
};

INLINE bool find_routine(struct routine *routine)
{
    routine->policy = map_at(&policy, 0);
    __u64 ticket = routine->file->ticket;

    /* In this order, state.header belongs to this very policy; see swap_policy. */
    barrier();
    if (!routine->policy || ticket_generation(ticket) != state.header_generation)
        return false;
    barrier();
    if (state.counting_set != program_set || is_locked_out(routine->file->uid))
        return false;
    for (__u32 i = 0; i < TICKET_RULESETS; i++) {
        __u32 ruleset = ticket_ruleset(ticket, i);

        if (!ruleset) /* also ends a new descriptor's ticket, whose generation is void too */
            return false;
        routine->rule = find_rule(routine->policy, &state.header, ruleset, routine->msr);
        if (LIKELY(routine->rule))
            return true;
    }
    return false;
}

INLINE bool is_watched(const struct routine *routine, enum operation operation, __u64 value)
{
    if (LIKELY(!state.header.monitor_count))
        return false;
    __u64 access = access_word((__u32)routine->rule->key, routine->cpu, operation) |
                   (__u64)(operation == OP_WRITE) << EVENT_VALUED_SHIFT;
    return matching_units(state.header.generation, state.header.monitor_count, access, value,
                          routine->file->uid);
}

INLINE bool allow_routine_read(struct routine *routine)
{
    if (!find_routine(routine) || is_watched(routine, OP_READ, 0))
        return false;
    count_allowed(routine->cpu, OP_READ);
    return true;
}

/* For a writable rule. */
INLINE bool rule_allows(const struct routine *routine, __u64 value)
{
    return judge_value(routine->policy, routine->rule, routine->cpu, value).reason ==
           REASON_ALLOWED;
}

INLINE bool counters_allow(const struct routine *routine, const __u64 *value)
{
    const struct rule_cell *rule = routine->rule;
    struct counter_write write;
    struct cpu_record *record = find_counters(routine->cpu, &write);

    write.value = *value;
    write.writer = routine->file->uid + 1;
    write.role = rule->role;
    write.counter = rule->counter;
    return LIKELY(record && leaves_claims(&record->claims, &write)) ||
           claim(routine->cpu, routine->file->uid, ROLE_AND_COUNTER(rule), *value, NULL);
}

INLINE bool finish_routine_write(const struct routine *routine, const __u64 *value)
{
    if (is_watched(routine, OP_WRITE, *value) ||
        (routine->rule->role && !counters_allow(routine, value)))
        return false;
    count_allowed(routine->cpu, OP_WRITE);
    return true;
}

/* For a value that the driver has copied. */
INLINE bool allow_routine_value(struct routine *routine, __u64 value)
{
    return find_routine(routine) && (routine->rule->flags & RULE_WRITABLE) &&
           rule_allows(routine, value) && finish_routine_write(routine, &value);
}

/* For a value that is still in the caller's memory. */
INLINE bool allow_routine_buffer(struct routine *routine, struct task_struct *task, __u64 buffer)
{
    __u64 value;

    if (!find_routine(routine))
        return false;
    const struct rule_cell *rule = routine->rule;

    if ((rule->flags & (RULE_WRITABLE | RULE_ANY_VALUE)) == RULE_WRITABLE)
        return !read_private_value(task, buffer, &value) && rule_allows(routine, value) &&
               !keep_from_zero(rule->flags, buffer, &value) &&
               finish_routine_write(routine, &value);
    if (!(rule->flags & RULE_ANY_VALUE))
        return false;
    /* Only the monitors look at this value. */
    value = 0;
    if (state.header.monitor_count && bpf_probe_read_user(&value, sizeof(value), (void *)buffer))
        return false;
    return finish_routine_write(routine, &value);
}
