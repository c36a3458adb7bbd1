/* The perf events that reserve CPUs, and a way to ask whether one is still on its CPU. A descriptor
 * cannot be had back from the map, so only a program can look at its event. This one is attached
 * to nothing and decides no access: the loader runs it by hand. */
#include "bpf/abi.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, 2 * MAX_CPUS);
    __uint(map_flags, BPF_F_PRESERVE_ELEMS); /* the events outlive the loader */
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} msrgate_holds SEC(".maps");

/* Returns ENOENT for an empty slot. For a pinned event, 0 means that it is on this CPU's PMU.
 * These events count nothing, so the helper's result is 0 or an error. Its successor,
 * bpf_perf_event_read_value, is missing from some 6.12 kernels. */
SEC("raw_tp")
int read_slot(const __u64 *slot)
{
    return (int)-bpf_perf_event_read(&msrgate_holds, (__u32)*slot);
}
