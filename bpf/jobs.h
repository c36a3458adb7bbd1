/* The job that a descriptor's control group makes it part of. */
#pragma once

#include "bpf/opener.h"
#include "bpf/ruleset_cache.h"
#include "bpf/table.h"

/* The number of the opener's job as it was last found, or 0. That is enough for the log. */
INLINE __u16 last_job_of(__u64 file)
{
    const struct file_record *record = find_file_record(file);

    return record ? record->job : 0;
}

/* Sets query->access.job. The first time under each policy, this searches for the job, stores it in
 * the descriptor's record, and empties the ruleset cache. So the job is valid whenever the cache
 * is.
 *
 * They are two words, and threads that share the descriptor must not mix two policies in them. So
 * nothing is stored until the loader has filled in `header_generation`, by which time no program
 * has the former policy. */
INLINE void settle_job(const struct policy_view *view, struct query *query,
                       struct file_record *record)
{
    if (cache_generation(READ_ONCE(record->ruleset_cache)) == view->header->generation) {
        query->access.job = READ_ONCE(record->job);
        return;
    }
    search_bindings(view, query, FIND_JOB);
    struct job_name *name = job_numbered(query->access.job);

    if (name)
        name->uid = query->access.uid;
    if (READ_ONCE(state.header_generation) != view->header->generation)
        return;
    record->job = query->access.job;
    barrier();
    record->ruleset_cache = empty_cache(view);
}

/* Starts a query for an access through this descriptor, and fills in the job. */
INLINE void start_query_through(const struct policy_view *view, struct query *query,
                                const struct access *access, __u64 file)
{
    struct file_record *record = find_file_record(file);

    start_query(query, access, cred_of(file), record ? file : 0);
    if (record)
        settle_job(view, query, record);
}
