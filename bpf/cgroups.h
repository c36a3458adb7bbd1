/* The control group in which a descriptor was opened, and the job that this makes it part of. */
#pragma once

#include "bpf/ruleset_cache.h"
#include "bpf/search.h"
#include "bpf/table.h"

/* Notes the caller's control group for a descriptor that is being opened. With no memory for that,
 * the descriptor is in no group, and gets only the grants that name none. */
SUBROUTINE int note_cgroup(__u64 file);

/* The number of the opener's job under the policy in force, or 0. */
SUBROUTINE int job_of(__u64 file);

/* The same, as it was last found. That is enough for the log. */
INLINE __u16 last_job_of(__u64 file)
{
    const struct file_record *record = find_file_record(file);

    return record ? record->job : 0;
}

/* Only for a descriptor that is being opened, or has a record. Any other could find what an earlier
 * file at its address left behind. */
INLINE const struct opener_cgroup *cgroup_of(__u64 file)
{
    return file ? bpf_map_lookup_elem(&cgroups, &file) : NULL;
}

INLINE __u64 if_recorded(__u64 file)
{
    return find_file_record(file) ? file : 0;
}

INLINE void forget_cgroup(__u64 file)
{
    bpf_map_delete_elem(&cgroups, &file);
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
    search_jobs(view, query);
    struct job_name *name = query->access.job ? map_at(&jobs, query->access.job) : NULL;

    if (name)
        name->uid = query->access.uid;
    if (READ_ONCE(state.header_generation) != view->header->generation)
        return;
    record->job = query->access.job;
    barrier();
    record->ruleset_cache = empty_cache(view);
}
