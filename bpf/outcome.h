/* What follows the policy's verdict on any path: lockout, counters, the log and the monitors. */
#pragma once

#include "bpf/counters.h"
#include "bpf/files.h"
#include "bpf/monitors.h"
#include "bpf/policy.h"

/* Tells `load` that these programs, and not the ones they replace, refused its probes. Not in
 * .bss, which they share. */
__u32 self_test_refusals SEC(".data");

INLINE int errno_for(enum reason reason)
{
    if (reason == REASON_ALLOWED)
        return 0;
    if (reason == REASON_NEEDS_RUN || reason == REASON_UNCHECKABLE)
        return -EOPNOTSUPP;
    return reason == REASON_BUSY || reason == REASON_KERNEL_BUSY ? -EBUSY : -EACCES;
}

INLINE void count_allowed(__u32 cpu, enum operation operation)
{
    __sync_fetch_and_add(&state.allowed[opaque(cpu) % ALLOWED_SHARDS].count[operation & 1], 1);
}

INLINE void leave_ticket(const struct query *query)
{
    struct record *file = find_file(query->opener.file);

    if (file)
        file->ticket = query->ticket;
}

/* Returns what the hook returns. `buffer`, unless 0, is where an unread value lies: it is read for
 * the log and the monitors alone. */
SUBROUTINE int record_outcome(struct query *query, __u64 buffer)
{
    struct search search;

    if (!query || !open_policy(&search))
        return -EACCES;

    bool refused = query->verdict.reason != REASON_ALLOWED;
    if (query->opener.uid == SELF_TEST_UID) {
        self_test_refusals += refused;
        return errno_for(query->verdict.reason);
    }
    /* In an upgrade both sets of programs see an allowed access, but only the first a refusal. */
    if (!refused && state.counting_set != program_set)
        return 0;

    if (buffer && (refused || search.header->monitor_count) && !(query->known & KNOWN_VALUE) &&
        !bpf_probe_read_user(&query->value, sizeof(query->value), (void *)buffer))
        query->known |= KNOWN_VALUE;
    if (refused) {
        __sync_fetch_and_add(&state.refused[query->operation & 1], 1);
        log_event(query, 0);
    } else {
        count_allowed(query->opener.cpu, query->operation);
        leave_ticket(query);
    }
    if (search.header->monitor_count)
        run_monitors(query, search.header->generation, search.header->monitor_count);
    return errno_for(query->verdict.reason);
}

INLINE void check_lockout(struct query *query)
{
    if (is_locked_out(query->opener.uid))
        query->verdict = (struct verdict){.reason = REASON_LOCKED_OUT};
}

/* Follows the policy's verdict. */
INLINE int conclude(struct query *query, __u64 buffer)
{
    check_lockout(query);
    if (query->verdict.reason == REASON_ALLOWED && query->operation == OP_WRITE && query->role)
        claim(query->opener.cpu, query->opener.uid, ROLE_AND_COUNTER(query), query->value,
              &query->verdict); /* changed only by a refusal */
    return record_outcome(query, buffer);
}

INLINE void start_query(struct query *query, __u64 file, enum operation operation)
{
    const struct record *record = find_file(file);

    *query = (struct query){.ticket = record ? record->ticket : 0, .operation = (__u8)operation};
    read_opener_of(&query->opener, file);
}

INLINE int refuse(struct query *query, enum reason reason)
{
    query->verdict = (struct verdict){.reason = reason};
    check_lockout(query);
    return record_outcome(query, 0);
}
