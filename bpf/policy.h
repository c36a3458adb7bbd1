/* Reading a policy image. The kernel programs read it from a map and the loader from memory; only
 * the functions at the top differ. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __bpf__

#include "bpf/kernel.h"

struct policy_view {
    void *map;
    const struct policy_header *header;
};

/* NULL if the index is out of range. */
INLINE const union cell *policy_cell(const struct policy_view *policy, __u32 index)
{
    return bpf_map_lookup_elem(policy->map, &index);
}

INLINE __u32 id_at(__u64 address)
{
    __u32 id;
    const __u64 error = (__u64)bpf_probe_read_kernel(&id, sizeof(id), (const void *)address);

    /* After a failed read this is -1, which is no user or group. */
    return id | (__u32)(error >> 32);
}

/* Calls `step` until it returns 1, at most so many times. */
INLINE void repeat(__u32 times, long (*step)(__u32 index, void *context), void *context)
{
    bpf_loop(times, step, context, 0);
}

#else

struct policy_view {
    const union cell *cells;
    size_t count;
    const struct policy_header *header;
};

INLINE const union cell *policy_cell(const struct policy_view *policy, __u32 index)
{
    return index < policy->count ? &policy->cells[index] : NULL;
}

INLINE __u32 id_at(__u64 address)
{
    return *(const __u32 *)(size_t)address;
}

INLINE bool read_word(__u64 address, __u64 *word)
{
    __builtin_memcpy(word, (const void *)(size_t)address, sizeof(*word));
    return true;
}

#define address_of(pointer) ((__u64)(size_t)(pointer))
#define opaque(number) (number)
#define hide_from_verifier(variable, size) ((void)0)

INLINE void repeat(__u32 times, long (*step)(__u32 index, void *context), void *context)
{
    for (__u32 index = 0; index < times && !step(index, context); index++)
        continue;
}

#endif

/* The rules form a cuckoo hash table, so each lies in one of two cells. The first hash spreads a
 * run of registers evenly, and the second at random. */
INLINE __u32 rule_slot(const struct policy_header *header, __u64 key, bool second)
{
    __u64 hash = key * header->seed;

    if (second)
        hash = (hash ^ hash >> 32) * header->seed;
    return 1 + (__u32)((hash >> 32) * header->rule_slots >> 32);
}

/* `ruleset` must not be 0. */
INLINE const struct rule_cell *find_rule(const struct policy_view *policy, __u64 ruleset, __u32 msr)
{
    __u64 key = ruleset << 32 | msr;
    const union cell *cell = policy_cell(policy, rule_slot(policy->header, key, false));

    if (LIKELY(cell && cell->rule.key == key))
        return &cell->rule;
    cell = policy_cell(policy, rule_slot(policy->header, key, true));
    return cell && cell->rule.key == key ? &cell->rule : NULL;
}
