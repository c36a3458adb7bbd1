/* Recording a refusal, and choosing its errno. */
#pragma once

#include "bpf/mm_privacy.h"
#include "bpf/outcome.h"

INLINE int errno_for(enum reason reason)
{
    if (reason == REASON_NEEDS_RUN || reason == REASON_UNKNOWN_DRIVER ||
        reason == REASON_UNCHECKABLE)
        return -EOPNOTSUPP;
    return reason == REASON_BUSY || reason == REASON_KERNEL_BUSY ? -EBUSY : -EACCES;
}

INLINE enum reason why_run_is_needed(const struct access *access)
{
    if (access->value_errno == EFAULT || access->value_errno == EAGAIN)
        return REASON_UNREADABLE;
    const struct mm_privacy *record = own_privacy();

    return record && record->marks & MM_DRIVER ? REASON_UNKNOWN_DRIVER : REASON_NEEDS_RUN;
}

/* Records a refusal, and returns its negative errno. `buffer` is as in outcome.h. The kernel stops
 * at the first program that refuses, so even during an upgrade only one set of programs gets here.
 */
INLINE int refuse(struct access *access, struct verdict *verdict, __u64 buffer)
{
    struct policy_view view;

    /* Lockdown's refusal is not the gate's to record. */
    if (verdict->reason == REASON_NEEDS_RUN && access->value_errno == EPERM)
        return -EPERM;
    if (!open_policy(&view))
        return -EACCES;
    if (verdict->reason == REASON_NEEDS_RUN)
        verdict->reason = (__u8)why_run_is_needed(access);
    if (is_locked_out(access->uid))
        *verdict = (struct verdict){.reason = REASON_LOCKED_OUT};
    if (access->uid == SELF_TEST_UID) {
        self_test_refusals++;
        return errno_for(verdict->reason);
    }
    peek_at_value(access, buffer);
    __sync_fetch_and_add(&state.refused[access->operation & 1], 1);
    log_event(access, verdict, 0);
    /* The kernel's paging is no fault of the user's, so no monitor counts it against them. */
    if (verdict->reason == REASON_UNREADABLE)
        return access->value_errno == EAGAIN ? -EAGAIN : -EFAULT;
    if (view.header->monitor_count)
        run_monitors(access, verdict, 0, view.header->generation, view.header->monitor_count);
    return errno_for(verdict->reason);
}
