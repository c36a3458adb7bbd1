/* check_access, at the end of this file, is the one function that allows an access through a
 * confined descriptor. The hooks only find out what the access is, and then return its answer. */
#pragma once

#include "bpf/counters.h"
#include "bpf/mm_privacy.h"
#include "bpf/opener.h"
#include "bpf/outcome.h"
#include "bpf/ruleset_cache.h"
#include "bpf/table.h"

struct descriptor {
    __u64 file;
    __u64 ruleset_cache;
    __u32 uid;
};

/* Where write() and pwrite() keep their value: in the caller's memory. */
struct user_buffer {
    struct task_struct *task;
    __u64 address;
};

/* `record` is NULL if the descriptor was not confined when it was opened: before `load`, or by a
 * user who was exempt then. */
INLINE struct descriptor describe(__u64 file, const struct file_record *record)
{
    if (UNLIKELY(!record))
        return (struct descriptor){.file = file, .uid = opener_uid(file)};
    return (struct descriptor){file, READ_ONCE(record->ruleset_cache), record->uid};
}

INLINE void cache_ruleset(const struct policy_view *policy, __u64 file, __u32 ruleset)
{
    struct file_record *record = find_file_record(opaque(file));

    if (record)
        record->ruleset_cache = cache_with(policy, READ_ONCE(record->ruleset_cache), ruleset);
}

INLINE const struct rule_cell *search_and_cache(const struct policy_view *policy,
                                                const struct descriptor *descriptor,
                                                const struct access *access)
{
    struct query query = {0};

    start_query(&query, access, cred_of(descriptor->file));
    const struct rule_cell *rule = search_grants(policy, &query);
    if (rule)
        cache_ruleset(policy, descriptor->file, query.ruleset);
    return rule;
}

INLINE const struct rule_cell *propose_rule(const struct policy_view *policy,
                                            const struct descriptor *descriptor,
                                            enum operation operation, const struct access *access)
{
    const struct rule_cell *rule =
        cached_rule(policy, descriptor->ruleset_cache, access->msr, operation);

    return LIKELY(rule) ? rule : search_and_cache(policy, descriptor, access);
}

/* Reads the value only if the rule limits it, so that other writes do not seal the process. */
INLINE void fetch_value(const struct rule_cell *rule, const struct user_buffer *buffer,
                        struct access *access)
{
    if ((rule->flags & (RULE_WRITABLE | RULE_ANY_VALUE)) != RULE_WRITABLE)
        return;
    int error = read_private_value(buffer->task, buffer->address, &access->value);

    if (UNLIKELY(error)) {
        access->value_errno = (__u8)-error;
    } else {
        access->known = KNOWN_MSR | KNOWN_VALUE;
        access->value_trusted = true;
    }
}

/* EOPNOTSUPP says that the caller's memory cannot be trusted, which is a refusal. The other errors
 * are not the policy's doing, and go to the caller as they are. */
INLINE int fail_on_value(struct access *access, int error, __u64 buffer)
{
    return error == -EOPNOTSUPP ? refuse_for(access, REASON_NEEDS_RUN, buffer) : error;
}

/* Returns 0 to allow the access, or a negative errno. `buffer` is NULL for a read, and for a write
 * whose value the driver has copied already. `operation` repeats access->operation as a constant,
 * so that the compiler leaves the checks of a write out of a read. */
INLINE int check_access(const struct policy_view *policy, const struct descriptor *descriptor,
                        enum operation operation, struct access *access,
                        const struct user_buffer *buffer)
{
    const __u64 address = buffer ? buffer->address : 0;
    const struct rule_cell *rule = propose_rule(policy, descriptor, operation, access);
    struct verdict verdict;

    if (UNLIKELY(!rule))
        return refuse_for(access, REASON_UNLISTED, address);
    if (buffer)
        fetch_value(rule, buffer, access);
    if (UNLIKELY(judge(policy, rule, operation, access).reason != REASON_ALLOWED)) {
        /* The opener may have another rule for the register, which allows this value. */
        rule = search_and_cache(policy, descriptor, access);
        verdict = judge(policy, rule, operation, access);
        if (verdict.reason == REASON_NEEDS_RUN && access->value_errno)
            return fail_on_value(access, -access->value_errno, address);
        if (verdict.reason != REASON_ALLOWED)
            return refuse(access, &verdict, address);
    }
    if (buffer && UNLIKELY(rule->flags & RULE_ZERO_MATTERS)) {
        int error = dirty_value_page(address, access->value);

        if (error)
            return fail_on_value(access, error, address);
    }
    if (UNLIKELY(is_locked_out(access->uid)))
        return refuse_for(access, REASON_LOCKED_OUT, address);
    if (operation == OP_WRITE && rule->role && !may_write_counter(rule, access, &verdict))
        return refuse(access, &verdict, address);
    record_allowed(policy, operation, access, address);
    return 0;
}
