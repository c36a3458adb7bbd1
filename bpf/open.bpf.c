/* Opening and closing the device. Each confined descriptor gets a record, which `unload` counts. */
#include "bpf/cgroups.h"
#include "bpf/drivers.h"
#include "bpf/opener.h"
#include "bpf/outcome.h"
#include "bpf/table.h"
#include "bpf/users.h"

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

INLINE int record_file(__u64 file, __u32 uid)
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

static long match_cgroup(__u32 index, void *context)
{
    const struct search *search = context;
    const struct binding_cell *binding = binding_at(&search->policy, index);

    /* Bindings without a control group come last. They matter here only after a miss. */
    if (!binding || (!binding->cgroup_length && search->query->reason == REASON_UNLISTED))
        return 1;
    if (!binding_covers(search, binding))
        return 0;
    search->query->reason = in_cgroup(search, binding) ? REASON_ALLOWED : REASON_OTHER_CGROUP;
    return search->query->reason == REASON_ALLOWED;
}

/* Whether the opener has grants on this CPU, but only in other control groups. Fills in their job.
 * Not inlined, so that its stack is free again for the log. */
static __noinline bool is_outsider(__u64 file, struct access *access)
{
    struct query query = {0};
    struct search search = {.query = &query};

    if (!open_policy(&search.policy))
        return false;
    start_query(&query, access, cred_of(file), file);
    repeat(search.policy.header->binding_count, match_cgroup, &search);
    search_jobs(&search.policy, &query);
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
    log_event(access, &verdict, 0);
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
        job_of(address_of(file)); /* for the log, should the first access be refused unsearched */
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

static long match_binding(__u32 index, void *context)
{
    const struct search *search = context;
    const struct binding_cell *binding = binding_at(&search->policy, index);

    if (!binding || !binding_covers(search, binding))
        return 0;
    search->query->reason = REASON_ALLOWED;
    return 1;
}

/* Whether any grant names these credentials on this CPU. record_open has seen to the control group.
 */
INLINE bool holds_grant(const struct cred *cred, __u16 cpu)
{
    const struct access access = {.cpu = cpu, .uid = cred->euid.val};
    struct query query = {0};
    struct search search = {.query = &query};

    if (!open_policy(&search.policy))
        return false;
    start_query(&query, &access, address_of(cred), 0);
    repeat(search.policy.header->binding_count, match_binding, &search);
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
