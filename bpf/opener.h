/* Who opened a descriptor, and whether that makes it confined. The opener decides and not the
 * caller, because a user can hand a descriptor to a setuid program. */
#pragma once

#include "bpf/maps.h"
#include "bpf/search.h"

#include <linux/capability.h>

/* Whether the policy in force lists the user under `exempt`. */
SUBROUTINE int is_exempt(__u32 uid);

/* Starts a query for an access, with the ids in these credentials, and the control group in which
 * `file` was opened, unless that is 0. */
SUBROUTINE int start_query(struct query *query, const struct access *access, __u64 cred,
                           __u64 file);

/* The answer to ASK_IN_GROUP, ASK_CGROUP or ASK_TRIAL of ask.h, as a negative errno. */
SUBROUTINE int answer_about_opener(__u64 file, __u32 cpu, __u32 command, __u64 argument);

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
