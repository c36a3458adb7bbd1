/* The control group in which a descriptor was opened. */
#pragma once

#include "bpf/maps.h"

_Static_assert(sizeof(blank_record) >= sizeof(struct opener_cgroup), "it blanks this record too");

/* The `cgroups` of layouts 3 and 4, which an upgrade hands on, is keyed by the address alone. */
#define KEY_OF(address)                                                                   \
    ((const char *)&(struct file_key){64, {(__u32)(address), (__u32)((address) >> 32)}} + \
     cgroups_key_offset)

/* Only for a descriptor that is being opened, or has a record. Any other could find what an earlier
 * file at its address left behind. */
INLINE struct opener_cgroup *cgroup_of(__u64 file)
{
    return file ? bpf_map_lookup_elem(&cgroups, KEY_OF(file)) : NULL;
}

INLINE void forget_cgroup(__u64 file)
{
    bpf_map_delete_elem(&cgroups, KEY_OF(file));
}

#define ADD_TRIES 8

/* An insertion takes two nodes. From Linux 6.13 on, a CPU starts with one spare, and gets more from
 * an interrupt that taking it raises. That may come a moment too late for the first try. */
INLINE void add_cgroup(__u64 file)
{
#pragma nounroll
    for (__u64 i = 0; i < ADD_TRIES; i++) {
        if (bpf_map_update_elem(&cgroups, KEY_OF(file), blank_record, BPF_NOEXIST) != -ENOMEM)
            return;
    }
}

struct descent {
    __u64 ancestors; /* the address of the group's list of them */
    struct opener_cgroup *noted;
};

/* Returns whether it could. A name that needs more than `room` is cut short. */
INLINE bool append_within(struct opener_cgroup *noted, __u64 at, const char *name, __u32 room)
{
    const __u64 length = opaque((__u64)bpf_probe_read_kernel_str(&noted->path[at], room, name) - 1);

    if (length >= room)
        return false;
    noted->path[at + length] = '/';
    noted->path[at + length + 1] = '\0';
    noted->length = (__u32)(at + length + 1);
    return true;
}

/* If a name cannot be read, the path stays that of the group above, which gives no more. */
static inline long append_name(__u32 parent_level, void *context)
{
    const struct descent *descent = context;
    struct opener_cgroup *noted = descent->noted;
    __u64 group;

    if (!read_word(descent->ancestors + (parent_level + 1ULL) * sizeof(void *), &group))
        return 1;
    const char *name = BPF_CORE_READ((const struct cgroup *)group, kn, name);
    const __u64 at = opaque(noted->length), half = CGROUP_PATH_SIZE / 2;

    /* Either room reaches past the longest path of a grant. The verifier adds the greatest `at` to
     * the greatest room, so with only one the record would be twice as large as that path. */
    if (at < half)
        return !append_within(noted, at, name, CGROUP_PATH_SIZE);
    return at >= CGROUP_PATH_SIZE || !append_within(noted, at, name, half + 8);
}

/* Notes the caller's control group for a descriptor that is being opened. With no memory for that,
 * the descriptor is in no group, and gets only the grants that name none.
 *
 * The caller can be moved to another group at any moment. So its group is read once, and all names
 * come from that group's own list of ancestors. Version 2 lets nobody rename or move a group, and
 * one that is removed is not freed while this hook runs. A cgroup namespace has no effect here. */
INLINE void note_cgroup(__u64 file)
{
    const struct cgroup *group =
        BPF_CORE_READ((const struct task_struct *)bpf_get_current_task(), cgroups, dfl_cgrp);

    add_cgroup(file);
    struct descent descent = {(__u64)group + bpf_core_field_offset(group->ancestors),
                              cgroup_of(file)};

    if (!descent.noted)
        return;
    struct policy_view view;

    descent.noted->generation = open_policy(&view) ? view.header->generation : 0;
    descent.noted->path[0] = '/';
    descent.noted->path[1] = '\0';
    descent.noted->length = 1;
    bpf_loop((__u32)BPF_CORE_READ(group, level), append_name, &descent, 0);
}
