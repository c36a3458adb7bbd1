/* Finds the rule for an access by searching the grants, for when the ruleset cache did not serve.
 */
#include "bpf/access.h"

#include "bpf/cgroups.h"
#include "bpf/opener.h"

/* Not inlined, so that its stack is free again when the monitors and the log need theirs. */
static __noinline const struct rule_cell *search_and_cache(const struct policy_view *view,
                                                           __u64 file, struct access *access,
                                                           struct verdict *verdict)
{
    struct file_record *record = find_file_record(file);
    struct query query = {0};

    start_query(&query, access, cred_of(file), record ? file : 0);
    if (record)
        settle_job(view, &query, record);
    access->job = query.access.job;
    const struct rule_cell *rule = search_grants(view, &query);
    const __u64 cache = record ? READ_ONCE(record->ruleset_cache) : 0;

    if (!rule)
        verdict->reason = query.reason;
    else if (record && cache_generation(cache) == view->header->generation)
        record->ruleset_cache = cache_with(cache, query.ruleset);
    return rule;
}

SUBROUTINE int try_all_grants(__u64 file, struct access *access, __u64 address,
                              struct verdict *verdict)
{
    const struct user_buffer buffer = {bpf_get_current_task_btf(), address};
    struct policy_view view;

    if (!access || !verdict || !open_policy(&view))
        return false;
    const bool in_user_memory = access->operation == OP_WRITE && !access->value_trusted;
    const struct rule_cell *rule = search_and_cache(&view, file, access, verdict);

    /* The opener may have several rules for the register. Which one fits depends on the value. */
    if (rule && in_user_memory && needs_value(rule) && fetch_value(&buffer, access))
        rule = search_and_cache(&view, file, access, verdict);
    return rule &&
           check_access(&view, rule, access, in_user_memory ? &buffer : NULL, verdict, NULL);
}
