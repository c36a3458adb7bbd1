/* The functions that cgroups.h declares. */
#include "bpf/cgroups.h"

#include "bpf/opener.h"

_Static_assert(sizeof(blank_record) >= sizeof(struct opener_cgroup), "it blanks this record too");

struct descent {
    __u64 ancestors; /* the address of the group's list of them */
    struct opener_cgroup *noted;
};

/* If a name cannot be read, the path stays that of the group above, which gives no more. */
static long append_name(__u32 parent_level, void *context)
{
    const struct descent *descent = context;
    struct opener_cgroup *noted = descent->noted;
    __u64 group;

    if (!read_word(descent->ancestors + (parent_level + 1ULL) * sizeof(void *), &group))
        return 1;
    const char *name = BPF_CORE_READ((const struct cgroup *)group, kn, name);
    const __u64 at = opaque(noted->length);

    if (at >= CGROUP_PATH_SIZE)
        return 1;
    const __u64 size = (__u64)bpf_probe_read_kernel_str(&noted->path[at], CGROUP_PATH_SIZE, name);

    if (size == 0 || size > CGROUP_PATH_SIZE)
        return 1;
    noted->path[at + size - 1] = '/';
    noted->path[at + size] = '\0';
    noted->length = (__u32)(at + size);
    return 0;
}

/* The caller can be moved to another group at any moment. So its group is read once, and all names
 * come from that group's own list of ancestors. Version 2 lets nobody rename or move a group, and
 * one that is removed is not freed while this hook runs. A cgroup namespace has no effect here. */
SUBROUTINE int note_cgroup(__u64 file)
{
    const struct cgroup *group =
        BPF_CORE_READ((const struct task_struct *)bpf_get_current_task(), cgroups, dfl_cgrp);

    bpf_map_update_elem(&cgroups, &file, blank_record, BPF_NOEXIST);
    struct descent descent = {(__u64)group + bpf_core_field_offset(group->ancestors),
                              bpf_map_lookup_elem(&cgroups, &file)};

    if (!descent.noted)
        return 0;
    struct policy_view view;

    descent.noted->generation = open_policy(&view) ? view.header->generation : 0;
    descent.noted->path[0] = '/';
    descent.noted->path[1] = '\0';
    descent.noted->length = 1;
    bpf_loop((__u32)BPF_CORE_READ(group, level), append_name, &descent, 0);
    return 0;
}

SUBROUTINE int job_of(__u64 file)
{
    struct file_record *record = find_file_record(file);
    struct query query = {0};
    struct policy_view view;

    if (!record || !open_policy(&view))
        return 0;
    query.access.uid = record->uid;
    start_query(&query, &query.access, cred_of(file), file);
    settle_job(&view, &query, record);
    return query.access.job;
}
