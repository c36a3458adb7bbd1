/* What follows a decision: the counts, the log and the monitors. Nothing here can allow. */
#pragma once

#include "bpf/decide.h"
#include "bpf/maps.h"

/* In these functions `buffer`, unless it is 0, is the address of a write's value in the caller's
 * memory. If the value is not known yet, it is read from there for the log and the monitors. */

/* `verdict` is NULL for an allowed access. `count` is the header's monitor_count, so this also logs
 * allowed writes under `audit: writes`. */
SUBROUTINE int run_monitors(struct access *access, const struct verdict *verdict, __u64 buffer,
                            __u32 generation, __u32 count);

/* As add_to_log in log.h. */
SUBROUTINE int log_event(const struct access *access, const struct verdict *verdict, __u32 monitor);

INLINE bool is_locked_out(__u32 uid)
{
    const struct user_record *user = UNLIKELY(state.lockouts) ? map_at(&users, uid) : NULL;

    return user && user->locked_out_by;
}

INLINE void peek_at_value(struct access *access, __u64 buffer)
{
    if (access->value_trusted ||
        (buffer && !bpf_probe_read_user(&access->value, sizeof(access->value), (void *)buffer)))
        access->known |= KNOWN_VALUE;
}

INLINE void record_allowed(const struct policy_view *policy, const struct access *access,
                           __u64 buffer)
{
    const struct policy_header *header = policy->header;
    struct allowed_shard *shard = &state.allowed[access->cpu % ALLOWED_SHARDS];

    /* During an upgrade two sets of programs see an allowed access, and one of them counts it. */
    if (UNLIKELY(state.counting_set != program_set))
        return;
    if (LIKELY(!header->monitor_count)) {
        __sync_fetch_and_add(&shard->count[access->operation & 1], 1);
    } else if (access->uid != SELF_TEST_UID) {
        /* A copy, so that the access itself can stay in registers. */
        struct access copy = *access;

        __sync_fetch_and_add(&shard->count[access->operation & 1], 1);
        run_monitors(&copy, NULL, buffer, header->generation, header->monitor_count);
    }
}
