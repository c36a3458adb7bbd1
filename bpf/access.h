/* check_access is the one function that allows an access through a confined descriptor. It is given
 * a rule, and makes every check. The rule comes from the descriptor's ruleset cache if possible. If
 * that has none, or check_access does not accept it, the rule comes from a search of all grants. */
#pragma once

#include "bpf/counters.h"
#include "bpf/jobs.h"
#include "bpf/mm_privacy.h"
#include "bpf/outcome.h"
#include "bpf/ruleset_cache.h"
#include "bpf/table.h"

/* Where write() and pwrite() keep their value: in the caller's memory. */
struct user_buffer {
    struct task_struct *task;
    __u64 address;
};

/* The value is read only if the rule limits it, so that other writes do not seal the process. */
INLINE bool needs_value(const struct rule_cell *rule)
{
    return (rule->flags & (RULE_WRITABLE | RULE_ANY_VALUE)) == RULE_WRITABLE;
}

/* Returns whether the value can be trusted. It is read only once for each access. */
INLINE bool fetch_value(const struct user_buffer *buffer, struct access *access)
{
    __u64 value;

    if (access->value_trusted || access->value_errno)
        return access->value_trusted;
    int error = read_private_value(buffer->task, buffer->address, &value);

    access->value_errno = (__u8)-error;
    if (UNLIKELY(error))
        return false;
    access->value = value;
    access->value_trusted = true;
    return true;
}

INLINE bool deny_with(struct verdict *verdict, struct verdict why)
{
    if (verdict)
        *verdict = why;
    return false;
}

INLINE bool deny(struct verdict *verdict, enum reason reason)
{
    return deny_with(verdict, (struct verdict){.reason = (__u8)reason});
}

/* Returns whether the access is allowed, and if so has recorded it. Otherwise `verdict`, unless it
 * is NULL, says why not. `buffer` is NULL for a read, and for a write whose value the driver has
 * copied already. `opener` is NULL if the access names the opener already. Taking that late keeps
 * registers free. */
INLINE bool check_access(const struct policy_view *policy, const struct rule_cell *rule,
                         struct access *access, const struct user_buffer *buffer,
                         struct verdict *verdict, const struct file_record *opener)
{
    if (buffer && needs_value(rule) && !fetch_value(buffer, access))
        return deny(verdict, REASON_NEEDS_RUN);
    const struct verdict judged = judge(policy, rule, access->operation, access);

    if (UNLIKELY(judged.reason != REASON_ALLOWED))
        return deny_with(verdict, judged);
    if (buffer && UNLIKELY(rule->flags & RULE_ZERO_MATTERS)) {
        access->value_errno = (__u8)-dirty_value_page(buffer->address, access->value);
        if (access->value_errno)
            return deny(verdict, REASON_NEEDS_RUN);
    }
    if (opener) {
        access->uid = opener->uid;
        access->job = opener->job;
    }
    if (UNLIKELY(is_locked_out(access->uid)))
        return deny(verdict, REASON_LOCKED_OUT);
    if (access->operation == OP_WRITE && rule->role && !may_write_counter(rule, access, verdict))
        return false;
    record_allowed(policy, access, buffer ? buffer->address : 0);
    return true;
}

/* Offers check_access the rule that the descriptor's cache proposes. False refuses nothing: the
 * caller goes on to try_all_grants.
 *
 * To save a lookup, this uses the copy of the policy's header in `state`, which must belong to the
 * very map that was looked up. The loader zeroes the copy's generation before it swaps the map. It
 * fills the copy in again only after the swap has returned, which waits for every program that
 * could have the old map. So a generation that is read after the map is either that map's, or 0. */
INLINE bool try_cached_rule(const struct file_record *record, struct access *access,
                            const struct user_buffer *buffer)
{
    const struct policy_view view = {.map = policy_in_force(), .header = &state.header};
    const __u64 cache = READ_ONCE(record->ruleset_cache);

    barrier();
    if (UNLIKELY(!view.map || cache_generation(cache) != READ_ONCE(state.header_generation)))
        return false;
    barrier();
    const struct rule_cell *rule = cached_rule(&view, cache, access->msr);

    return LIKELY(rule) && check_access(&view, rule, access, buffer, NULL, record);
}

/* Not inlined, so that its stack is free again when the monitors and the log need theirs. */
static __noinline const struct rule_cell *search_and_cache(const struct policy_view *view,
                                                           __u64 file, struct access *access,
                                                           struct verdict *verdict)
{
    struct query query;

    start_query_through(view, &query, access, file);
    access->job = query.access.job;
    const struct rule_cell *rule = search_grants(view, &query);
    /* Looked up anew, so that neither the stack nor the verifier has to keep it over the search. */
    struct file_record *record = find_file_record(opaque(file));
    const __u64 cache = record ? READ_ONCE(record->ruleset_cache) : 0;

    if (!rule)
        verdict->reason = query.reason;
    else if (record && cache_generation(cache) == view->header->generation)
        record->ruleset_cache = cache_with(cache, query.ruleset);
    return rule;
}

/* Offers check_access the rule that a search of all grants finds, if there is one. */
INLINE bool try_all_grants(__u64 file, struct access *access, const struct user_buffer *buffer,
                           struct verdict *verdict)
{
    struct policy_view view;

    if (!open_policy(&view))
        return deny(verdict, REASON_UNLISTED);
    const struct rule_cell *rule = search_and_cache(&view, file, access, verdict);

    /* The opener may have several rules for the register. Which one fits depends on the value. */
    if (rule && buffer && needs_value(rule) && fetch_value(buffer, access))
        rule = search_and_cache(&view, file, access, verdict);
    return rule && check_access(&view, rule, access, buffer, verdict, NULL);
}
