/* Opening and closing the device. */
#pragma once

#include "bpf/files.h"
#include "bpf/history.h"
#include "bpf/policy.h"

SEC("lsm/file_open")
int BPF_PROG(record_open, struct file *file)
{
    if (!has_msr_major(file->f_inode->i_rdev)) {
        note_memory_file(file);
        return 0;
    }
    if (!is_confined(file))
        return 0;
    int error = record_file(address_of(file), file->f_cred->euid.val);

    /* In this order, `unload` either counts the file or has set `closing` by now. */
    return hook_result(state.closing ? -EPERM : error);
}

/* By address alone: the file has let go of its inode by now. */
SEC("lsm/file_free_security")
int BPF_PROG(record_close, struct file *file)
{
    struct record *record = find_file(address_of(file));

    if (record)
        forget_file(record);
    return 0;
}

/* The node that the caller is opening at this moment decides. A note left by file_open could go
 * stale, and then answer for /dev/mem. */
INLINE bool is_granted_open(const struct cred *cred)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct inode *inode = task->nameidata->path.dentry->d_inode;

    /* Whoever has the capability gets the kernel's own answer. */
    if (!is_msr_device(inode) || holds_capability(cred, CAP_SYS_RAWIO))
        return false;
    struct query query = {.opener.cpu = minor_of(inode->i_rdev)};
    read_opener(&query.opener, address_of(cred));
    const struct user_record *user = map_at(&users, query.opener.uid);

    /* An open that record_open has not seen would be missing from `unload`'s count. It may even be
     * detached before this program is, but by then `closing` is set. */
    return !state.closing && user && user->open_files && holds_grant(&query);
}

/* The driver demands CAP_SYS_RAWIO, and an LSM can only refuse. The trampoline sees 64 bits that
 * are not zero and skips security_capable; its caller sees an int that is zero. */
#define CAPABLE (1L << 32)

/* A program of this kind is skipped while a preempted task is inside it. That only refuses an
 * open, and with three copies it is rare. */
#define OPENING_PROGRAM(name)                                                                  \
    SEC("fmod_ret/security_capable")                                                           \
    long BPF_PROG(name, const struct cred *cred, struct user_namespace *space, int capability) \
    {                                                                                          \
        (void)space;                                                                           \
        return capability == CAP_SYS_RAWIO && is_granted_open(cred) ? CAPABLE : 0;             \
    }

OPENING_PROGRAM(grant_open_1)
OPENING_PROGRAM(grant_open_2)
OPENING_PROGRAM(grant_open_3)
