/* Opening and closing the device. Each confined descriptor gets a record, which `unload` counts. */
#include "bpf/drivers.h"
#include "bpf/jobs.h"
#include "bpf/log.h"

#include <linux/magic.h>

#define FTRACE_SWITCH "ftrace_enabled"

INLINE bool is_ftrace_switch(const struct file *file)
{
    char name[sizeof(FTRACE_SWITCH)];
    const struct qstr *in_kernel = &file->f_path.dentry->d_name;

    return !bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(in_kernel, name)) &&
           bpf_strncmp(name, sizeof(name), FTRACE_SWITCH) == 0;
}

/* The kernel calls every hook through ftrace. So `sysctl kernel.ftrace_enabled=0`, which hardened
 * configurations set, would unhook the gate and free every open descriptor. The kernel's own answer
 * while a live patch needs ftrace is EBUSY too. */
INLINE int check_other_open(const struct file *file)
{
    if (!(file->f_mode & FMODE_WRITE) || file->f_inode->i_sb->s_magic != PROC_SUPER_MAGIC)
        return 0;
    return is_ftrace_switch(file) ? -EBUSY : 0;
}

INLINE void release_opener(__u32 uid)
{
    struct user_record *user = map_at(&users, uid);

    if (user)
        release_user(user);
}

/* Not inlined, or the verifier would go over all that follows for each slot that it may take. */
SUBROUTINE int record_file(__u64 file, __u32 uid)
{
    /* In an upgrade, the other set of programs has been here. */
    if (find_file_record(file))
        return 0;
    if (!welcome_user(uid))
        return -ENFILE;
    struct file_record *record = table_add(FILES, file);
    if (!record) {
        release_opener(uid);
        return -ENFILE;
    }
    record->uid = uid;
    record->job = 0;
    return 0;
}

/* Whether the opener has grants on this CPU, but only in other control groups. Fills in their job.
 */
INLINE bool is_outsider(__u64 file, struct access *access)
{
    struct policy_view view;
    struct query query;

    if (!open_policy(&view))
        return false;
    start_query(&query, access, cred_of(file), file);
    search_bindings(&view, &query, FIND_GRANT_IN_CGROUP);
    search_bindings(&view, &query, FIND_JOB);
    access->job = query.access.job;
    return query.reason == REASON_OTHER_CGROUP;
}

/* Any user can cause this where a grant names no subject. With subordinate uids they could pass for
 * thousands of newcomers, and so crowd the log. Tools open every CPU as a matter of course, so no
 * monitor counts it. */
INLINE void log_outsider(const struct file *file, struct access *access)
{
    const struct verdict verdict = {.reason = REASON_OTHER_CGROUP};

    if (file->f_cred->user_ns->level)
        access->uid = calling_user();
    if (!(file->f_mode & (FMODE_READ | FMODE_WRITE)) || !welcome_user(access->uid))
        return;
    add_to_log(access, &verdict, 0);
    release_opener(access->uid);
}

/* A node's ACL cannot name a control group, so this keeps outsiders from holding descriptors. It
 * guards no register, since every access is matched against the control group again. */
INLINE int check_cgroup(const struct file *file)
{
    struct access access = {.cpu = cpu_of(file->f_inode->i_rdev), .uid = file->f_cred->euid.val};

    if (holds_capability(file->f_cred, CAP_SYS_RAWIO) || !is_outsider(address_of(file), &access))
        return 0;
    log_outsider(file, &access);
    return -EACCES;
}

/* For the log, should the first access be refused unsearched. */
INLINE void note_job(__u64 file, __u32 uid)
{
    struct policy_view view;
    struct query query;

    if (open_policy(&view))
        start_query_through(&view, &query, &(struct access){.uid = uid}, file);
}

INLINE void forget_file(__u64 file)
{
    struct file_record *record = find_file_record(file);

    if (!record)
        return;
    forget_cgroup(file);
    release_opener(record->uid);
    /* The next descriptor in this slot must not inherit these rulesets. */
    record->ruleset_cache = 0;
    table_remove(FILES, record);
}

/* An open can race with `unload`, which must not remove the gate while a confined descriptor
 * exists. This hook first records the file and then reads `closing`. `unload` first sets `closing`
 * and then counts the records. Both writes are atomic operations, which order what follows them.
 * So either `unload` counts this file and gives up, or this hook sees `closing` and refuses.
 * `rest` works in the same way, for a loader that is about to detach the other hooks. */
SEC("lsm/file_open")
int BPF_PROG(record_open, struct file *file)
{
    if (READ_ONCE(state.rest) != ASLEEP)
        note_open(file);
    if (!has_msr_major(file->f_inode->i_rdev))
        return hook_result(check_other_open(file));
    if (!is_confined(file))
        return 0;
    if (READ_ONCE(state.rest) != AWAKE)
        return -EPERM;
    note_cgroup(address_of(file));
    int error = check_cgroup(file) ?: record_file(address_of(file), file->f_cred->euid.val);

    if (error)
        forget_cgroup(address_of(file));
    else
        note_job(address_of(file), file->f_cred->euid.val);
    if (READ_ONCE(state.rest) == AWAKE)
        return hook_result(state.closing ? -EPERM : error);
    forget_file(address_of(file)); /* record_close may be gone */
    return -EPERM;
}

/* This goes by the address alone, because the file has let go of its inode by now. */
SEC("lsm/file_free_security")
int BPF_PROG(record_close, struct file *file)
{
    forget_file(address_of(file));
    return 0;
}

/* Not a goal of search_bindings, whose code would be in memory three more times. */
static long match_binding(__u32 index, void *context)
{
    struct query *query = context;
    const struct binding_cell *binding = binding_at(query->policy, index);

    if (!binding || !binding_covers(query, binding))
        return 0;
    query->reason = REASON_ALLOWED;
    return 1;
}

/* Whether any grant names these credentials on this CPU. record_open has seen to the control group.
 */
INLINE bool holds_grant(const struct cred *cred, __u16 cpu)
{
    const struct access access = {.cpu = cpu, .uid = cred->euid.val};
    struct policy_view view;
    struct query query;

    if (!open_policy(&view))
        return false;
    start_query(&query, &access, address_of(cred), 0);
    run_query(&view, &query, match_binding);
    return query.reason == REASON_ALLOWED;
}

/* This looks at the node on which the caller's path lookup stands at this moment. A note left by
 * record_open would not do: after a failed open it could stay behind, and answer for /dev/mem. */
INLINE bool is_granted_open(const struct cred *cred)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct inode *inode = task->nameidata->path.dentry->d_inode;

    /* Whoever has the capability gets the kernel's own answer. */
    if (!is_msr_device(inode) || holds_capability(cred, CAP_SYS_RAWIO))
        return false;
    const struct user_record *user = map_at(&users, cred->euid.val);

    /* An open that record_open has not seen would be missing from `unload`'s count. record_open
     * may be detached before this program is, but by then `closing` is set. */
    return !state.closing && user && user->holds && holds_grant(cred, cpu_of(inode->i_rdev));
}

/* The driver demands CAP_SYS_RAWIO, and an LSM can only refuse. But if a program of this type
 * returns 64 bits that are not all zero, the trampoline skips security_capable. Its caller takes
 * the lower 32 bits, an int that is zero, to mean that the capability is held. */
#define CAPABLE (1L << 32)

/* The kernel skips a program of this type while a preempted task is inside it. That only refuses an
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
