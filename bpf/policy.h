/* The questions that the hooks put to the policy in force. Each reads one policy, whole. */
#pragma once

#include "bpf/maps.h"

#include <linux/capability.h>

INLINE const union cell *policy_cell(void *cells, __u32 index)
{
    return map_at(cells, index);
}

INLINE __u32 group_at(__u64 groups, __u32 index)
{
    __u32 gid;

    /* (gid_t)-1 is no group. */
    return bpf_probe_read_kernel(&gid, sizeof(gid), (const __u32 *)groups + index) ? ~0U : gid;
}

INLINE void repeat(__u32 times, long (*step)(__u32 index, void *search), void *search)
{
    bpf_loop(times, step, search, 0);
}

#include "bpf/decide.h"

INLINE bool open_policy(struct search *search)
{
    search->policy = map_at(&policy, 0);
    search->header = search->policy ? map_at(search->policy, 0) : NULL;
    return search->header;
}

SUBROUTINE int consult_policy(struct query *query)
{
    struct search search;

    if (!query)
        return 0;
    query->verdict.reason = REASON_UNLISTED;
    if (open_policy(&search))
        decide(search.policy, search.header, query);
    return 0;
}

static long match_binding(__u32 index, void *context)
{
    const struct search *search = context;
    const union cell *cell = policy_cell(search->policy, search->header->bindings_at + index);

    if (!cell || !binding_covers(search, &cell->binding))
        return 0;
    search->query->verdict.reason = REASON_ALLOWED;
    return 1;
}

/* Whether query->opener is granted anything on its CPU. */
INLINE bool holds_grant(struct query *query)
{
    struct search search = {.query = query};

    if (!open_policy(&search))
        return false;
    query->verdict.reason = REASON_UNLISTED;
    repeat(search.header->binding_count, match_binding, &search);
    return query->verdict.reason == REASON_ALLOWED;
}

INLINE bool is_exempt(__u32 uid)
{
    struct search search;

    return open_policy(&search) && find_rule(search.policy, search.header, EXEMPTIONS, uid);
}

/* The opener decides, not the caller: a setuid program may have been handed the descriptor. */
INLINE bool is_confined(const struct file *file)
{
    const struct cred *cred = file->f_cred;

    if (!is_msr_device(file->f_inode))
        return false;
    if (!holds_capability(cred, CAP_SYS_RAWIO))
        return true;
    return cred->euid.val != 0 && !is_exempt(cred->euid.val);
}

INLINE void read_opener(struct opener *opener, __u64 cred_address)
{
    const struct cred *cred = (const struct cred *)cred_address;
    const struct group_info *groups = BPF_CORE_READ(cred, group_info);

    opener->groups = (__u64)groups + bpf_core_field_offset(groups->gid);
    opener->group_count = (__u32)BPF_CORE_READ(groups, ngroups);
    /* A failed read would leave root's ids. */
    if (bpf_core_read(&opener->uid, sizeof(opener->uid), &cred->euid) ||
        bpf_core_read(&opener->gid, sizeof(opener->gid), &cred->egid))
        opener->cpu = MAX_CPUS;
}

/* By address, because the ioctl's second hook has nothing else. */
INLINE void read_opener_of(struct opener *opener, __u64 file_address)
{
    const struct file *file = (const struct file *)file_address;

    opener->file = file_address;
    opener->cpu = minor_of(BPF_CORE_READ(file, f_inode, i_rdev));
    read_opener(opener, (__u64)BPF_CORE_READ(file, f_cred));
}
