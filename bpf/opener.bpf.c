/* The functions that opener.h declares. */
#include "bpf/opener.h"

#include "bpf/cgroups.h"

struct exemption_search {
    struct policy_view policy;
    __u32 first_at;
    __u32 uid;
    bool found;
};

static long try_exemption(__u32 index, void *context)
{
    struct exemption_search *search = context;
    const union cell *cell = policy_cell(&search->policy, search->first_at + index);

    search->found = cell && cell->exempt_uid == search->uid;
    return search->found;
}

SUBROUTINE int is_exempt(__u32 uid)
{
    struct exemption_search search = {.uid = uid};
    const union cell *cell = open_policy(&search.policy) ? policy_cell(&search.policy, 0) : NULL;

    if (!cell)
        return false;
    search.first_at = cell->first.exemptions_at;
    repeat(cell->first.exemption_count, try_exemption, &search);
    return search.found;
}

/* This must stay a global function, after which the verifier knows nothing of the query's fields.
 * Linux 6.1 follows only the first round of a bpf_loop. If it knew the fields' first values, it
 * would take branches that only later rounds reach for dead code, and remove them. */
SUBROUTINE int start_query(struct query *query, const struct access *access, __u64 cred_address,
                           __u64 file)
{
    const struct cred *cred = (const struct cred *)cred_address;
    const struct group_info *groups = BPF_CORE_READ(cred, group_info);
    const struct opener_cgroup *cgroup = cgroup_of(file);

    if (!query || !access)
        return 0;
    query->access = *access;
    query->groups = (__u64)groups + bpf_core_field_offset(groups->gid);
    query->group_count = (__u32)BPF_CORE_READ(groups, ngroups);
    query->cgroup = cgroup ? address_of(cgroup->path) : 0;
    query->opened = cgroup ? cgroup->generation : 0;
    query->ruleset = 0;
    query->elsewhere = false;
    query->access.job = 0;
    query->reason = REASON_UNLISTED;
    /* A failed read would leave root's group. No grant covers this CPU. */
    if (bpf_core_read(&query->gid, sizeof(query->gid), &cred->egid))
        query->access.cpu = MAX_CPUS;
    return 0;
}
