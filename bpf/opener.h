/* Who opened a descriptor, and whether that makes it confined. The opener decides and not the
 * caller, because a user can hand a descriptor to a setuid program. */
#pragma once

#include "bpf/cgroups.h"
#include "bpf/search.h"

#include <linux/capability.h>

/* Whether the policy in force lists the user under `exempt`. */
INLINE bool is_exempt(__u32 uid)
{
    struct policy_view view;
    const union cell *cell = open_policy(&view) ? policy_cell(&view, 0) : NULL;
    const union cell *list = cell ? policy_cell(&view, cell->first.exemptions_at) : NULL;

    return list && is_among(address_of(list), sizeof(*list), cell->first.exemption_count, uid);
}

INLINE bool is_confined(const struct file *file)
{
    const struct cred *cred = file->f_cred;

    if (!is_msr_device(file->f_inode))
        return false;
    if (!holds_capability(cred, CAP_SYS_RAWIO))
        return true;
    return cred->euid.val != 0 && !is_exempt(cred->euid.val);
}

/* These two take the file's address, because the ioctl's second hook has nothing else. */

INLINE __u64 cred_of(__u64 file)
{
    return (__u64)BPF_CORE_READ((const struct file *)file, f_cred);
}

/* (uid_t)-1, which no grant can name, if it cannot be read. */
INLINE __u32 opener_uid(__u64 file)
{
    const struct cred *cred = (const struct cred *)cred_of(file);
    __u32 uid;

    return bpf_core_read(&uid, sizeof(uid), &cred->euid) ? ~0U : uid;
}

/* Starts a query for an access, with the ids in these credentials, and the control group in which
 * `file` was opened, unless that is 0. */
INLINE void start_query(struct query *query, const struct access *access, __u64 cred_address,
                        __u64 file)
{
    const struct cred *cred = (const struct cred *)cred_address;
    const struct group_info *groups = BPF_CORE_READ(cred, group_info);
    const struct opener_cgroup *cgroup = cgroup_of(file);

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
}
