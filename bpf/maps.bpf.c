/* Defines the maps and variables that maps.h declares. */
#include "bpf/maps.h"

char LICENSE[] SEC("license") = "GPL";

struct monitors_map monitors SEC(".maps");
struct cpus_map cpus SEC(".maps");
struct takeovers_map takeovers SEC(".maps");
struct domains_map domains SEC(".maps");
struct cpu_domains_map cpu_domains SEC(".maps");
struct uncore_events_map uncore_events SEC(".maps");
struct users_map users SEC(".maps");
struct audit_slot_map audit_slot SEC(".maps");
struct tallies_slot_map tallies_slot SEC(".maps");
struct holders_map holders SEC(".maps");
struct cgroups_map cgroups SEC(".maps");
struct jobs_slot_map jobs_slot SEC(".maps");
struct upkeep_map upkeep SEC(".maps");
struct events_map events SEC(".maps");
struct doorbell_map doorbell SEC(".maps");
struct policy_map policy SEC(".maps");

struct gate_state state;

/* Not in .bss, which two sets of programs share during an upgrade. */
__u32 self_test_refusals SEC(".data");
__u32 logging_in_nmi SEC(".data");

const volatile __u32 program_set;
const volatile struct table_extent tables[TABLE_COUNT];
const volatile __u32 table_sizes[TABLE_COUNT];
const volatile __u32 cgroups_key_offset;
const volatile bool tallies_with_users;
const volatile bool may_write_user_memory;
const volatile __u64 mmf_has_pinned;
const volatile __u64 direct_map;
const volatile __u64 resctrl_mounts;
const __u64 blank_record[sizeof(struct user_with_tallies) / sizeof(__u64)];
