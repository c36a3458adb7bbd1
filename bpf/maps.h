/* The maps. All are pinned, and handed from one set of programs to the next in an upgrade.
 * maps.bpf.c defines what this header declares. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/policy.h"
#include "bpf/state.h"

#define MAP_TYPE(name, kind, key_type, value_type, entries, flags) \
    struct name##_map {                                            \
        __uint(type, BPF_MAP_TYPE_##kind);                         \
        __uint(max_entries, entries);                              \
        __uint(map_flags, flags);                                  \
        __type(key, key_type);                                     \
        __type(value, value_type);                                 \
    }

#define SIZED_BY_LOADER 1

MAP_TYPE(monitors, ARRAY, __u32, struct monitor_bank, 2, BPF_F_RDONLY_PROG);
MAP_TYPE(cpus, ARRAY, __u32, struct cpu_record, SIZED_BY_LOADER, 0);
MAP_TYPE(takeovers, ARRAY, __u32, struct takeover_record, SIZED_BY_LOADER, 0);
MAP_TYPE(domains, ARRAY, __u32, struct domain, SIZED_BY_LOADER, 0);
MAP_TYPE(cpu_domains, ARRAY, __u32, struct cpu_domains, SIZED_BY_LOADER, 0);
/* Nothing maps it. With the flag the kernel rounds its size up to a page, not to a power of two. */
MAP_TYPE(uncore_events, ARRAY, __u32, struct uncore_event, MAX_UNCORE_EVENTS, BPF_F_MMAPABLE);
MAP_TYPE(users, HASH, __u32, struct user_record, MAX_USERS, BPF_F_NO_PREALLOC);
MAP_TYPE(holders, ARRAY, __u32, struct holder_line, SIZED_BY_LOADER, 0);
/* A trie, which while empty takes less than half the memory of a hash map, and mostly none. */
MAP_TYPE(cgroups, LPM_TRIE, struct file_key, struct opener_cgroup, SIZED_BY_LOADER,
         BPF_F_NO_PREALLOC);
MAP_TYPE(upkeep, ARRAY, __u32, struct upkeep, 1, 0);
MAP_TYPE(events, HASH, struct log_key, struct log_entry, LOG_ENTRIES, BPF_F_NO_PREALLOC);

/* Wakes those who follow the log. It carries no data. */
struct doorbell_map {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
};

/* One slot, which holds a map that the loader makes. Its keys are 32 bits. */
#define SLOT_TYPE(name, kind, value_type, flags)        \
    struct name##_map {                                 \
        __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);       \
        __uint(max_entries, 1);                         \
        __type(key, __u32);                             \
        __array(                                        \
            values, struct {                            \
                __uint(type, BPF_MAP_TYPE_##kind);      \
                __uint(max_entries, SIZED_BY_LOADER);   \
                __uint(map_flags, flags);               \
                __uint(key_size, sizeof(__u32));        \
                __uint(value_size, sizeof(value_type)); \
            });                                         \
    }

SLOT_TYPE(policy, ARRAY, union cell, POLICY_MAP_FLAGS);
/* These are empty until they are needed; see loader/gate/on_demand.h. The first is keyed by a job's
 * number and the others by uid. The second has the next sequence number of LOG_AUDIT entries. */
SLOT_TYPE(jobs_slot, HASH, struct job_name, BPF_F_NO_PREALLOC);
SLOT_TYPE(audit_slot, HASH, __u64, BPF_F_NO_PREALLOC);
SLOT_TYPE(tallies_slot, HASH, struct tallies, BPF_F_NO_PREALLOC);

extern struct monitors_map monitors SEC(".maps");
extern struct cpus_map cpus SEC(".maps");
extern struct takeovers_map takeovers SEC(".maps");
extern struct domains_map domains SEC(".maps");
extern struct cpu_domains_map cpu_domains SEC(".maps");
extern struct uncore_events_map uncore_events SEC(".maps");
extern struct users_map users SEC(".maps");
extern struct audit_slot_map audit_slot SEC(".maps");
extern struct tallies_slot_map tallies_slot SEC(".maps");
extern struct holders_map holders SEC(".maps");
extern struct cgroups_map cgroups SEC(".maps");
extern struct jobs_slot_map jobs_slot SEC(".maps");
extern struct upkeep_map upkeep SEC(".maps");
extern struct events_map events SEC(".maps");
extern struct doorbell_map doorbell SEC(".maps");
extern struct policy_map policy SEC(".maps");

/* The only variable in .bss, which makes that a map that needs no lookup. */
extern struct gate_state state;

/* Tells `load` that these programs, and not the ones they replace, refused its probes. */
extern __u32 self_test_refusals;

/* Set while some CPU writes to the log from an NMI; see perf.bpf.c. */
extern __u32 logging_in_nmi;

/* Fixed by the loader before the programs are verified. */
extern const volatile __u32 program_set;
extern const volatile struct table_extent tables[TABLE_COUNT]; /* a copy of state.tables */
extern const volatile __u32 table_sizes[TABLE_COUNT];
extern const volatile __u32 cgroups_key_offset; /* see cgroups.h */
extern const volatile bool tallies_with_users;  /* see struct user_with_tallies */
extern const volatile bool may_write_user_memory;
extern const volatile __u64 mmf_has_pinned;
extern const volatile __u64 direct_map; /* see hidden_page.h */
/* The address of the kernel's count of resctrl's mounts; 0 if it cannot be mounted. */
extern const volatile __u64 resctrl_mounts;

/* Zeroes, as many as the largest record has. */
extern const __u64 blank_record[sizeof(struct user_with_tallies) / sizeof(__u64)];

INLINE void *map_at(void *map, __u32 key)
{
    return bpf_map_lookup_elem(map, &key);
}

/* A key that need not be built on the stack saves every access three instructions. */
INLINE void *map_in(void *slot)
{
    return bpf_map_lookup_elem(slot, blank_record);
}

INLINE void *policy_in_force(void)
{
    return map_in(&policy);
}

/* NULL for 0, which is no job. */
INLINE struct job_name *job_numbered(__u32 number)
{
    void *names = number ? map_in(&jobs_slot) : NULL;

    return names ? map_at(names, number) : NULL;
}

/* The view stays whole for as long as the program runs, even if `apply` replaces the policy. */
INLINE bool open_policy(struct policy_view *view)
{
    view->map = policy_in_force();
    view->header = view->map ? map_at(view->map, 0) : NULL;
    return view->header;
}
