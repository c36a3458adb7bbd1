/* What follows the policy's verdict on any path: lockout, counters, the log and the monitors. */
#pragma once

#include "bpf/counters.h"
#include "bpf/files.h"
#include "bpf/monitors.h"
#include "bpf/policy.h"

/* Tells `load` that these programs, and not the ones they replace, refused its probes. */
__u32 self_test_refusals;

INLINE int errno_for(enum reason reason)
{
    if (reason == REASON_ALLOWED)
        return 0;
    if (reason == REASON_NEEDS_RUN || reason == REASON_UNCHECKABLE)
        return -EOPNOTSUPP;
    return reason == REASON_BUSY || reason == REASON_KERNEL_BUSY ? -EBUSY : -EACCES;
}

INLINE void count_allowed(struct gate_state *gate, const struct query *query)
{
    struct file_record *file = find_file(query->opener.file);

    if (file)
        file->ticket = query->ticket;
    __sync_fetch_and_add(&(file ? file->allowed : gate->allowed)[query->operation & 1], 1);
}

/* Returns what the hook returns. `buffer`, unless 0, is where an unread value lies: it is read for
 * the log and the monitors alone. */
SUBROUTINE int record_outcome(struct query *query, __u64 buffer)
{
    struct gate_state *gate = gate_state();
    struct search search;

    if (!query || !gate || !open_policy(&search))
        return -EACCES;

    bool refused = query->verdict.reason != REASON_ALLOWED;
    if (query->opener.uid == SELF_TEST_UID) {
        self_test_refusals += refused;
        return errno_for(query->verdict.reason);
    }
    /* In an upgrade both sets of programs see an allowed access, but only the first a refusal. */
    if (!refused && gate->counting_set != program_set)
        return 0;

    if (buffer && (refused || search.header->monitor_count) && !(query->known & KNOWN_VALUE) &&
        !bpf_probe_read_user(&query->value, sizeof(query->value), (void *)buffer))
        query->known |= KNOWN_VALUE;
    if (refused) {
        __sync_fetch_and_add(&gate->refused[query->operation & 1], 1);
        log_event(query, 0);
    } else {
        count_allowed(gate, query);
    }
    if (search.header->monitor_count)
        run_monitors(query, search.header->generation, search.header->monitor_count);
    return errno_for(query->verdict.reason);
}

INLINE void check_lockout(struct query *query)
{
    const struct gate_state *gate = gate_state();

    if (!gate || is_locked_out(gate, query->opener.uid))
        query->verdict = (struct verdict){.reason = REASON_LOCKED_OUT};
}

/* Follows the policy's verdict. */
INLINE int conclude(struct query *query, __u64 buffer)
{
    check_lockout(query);
    if (query->verdict.reason == REASON_ALLOWED && query->operation == OP_WRITE && query->role)
        check_counters(query);
    return record_outcome(query, buffer);
}

INLINE void start_query(struct query *query, __u64 file, enum operation operation)
{
    const struct file_record *record = find_file(file);

    *query = (struct query){.ticket = record ? record->ticket : 0, .operation = (__u8)operation};
    read_opener_of(&query->opener, file);
}

INLINE int refuse(struct query *query, enum reason reason)
{
    query->verdict = (struct verdict){.reason = reason};
    check_lockout(query);
    return record_outcome(query, 0);
}
