/* Reading a page that NUMA balancing has hidden.
 *
 * To learn where a page is used, the kernel marks its page table entry as absent, and waits for the
 * fault. A hook cannot take a fault. So it finds the page in the caller's page tables, and reads it
 * through the kernel's map of all memory.
 *
 * The page could be moved, and its frame reused, between finding and reading it. So the entry is
 * read again afterwards. It cannot have changed and changed back: moving a page of a readable
 * mapping makes it visible, and only a thread of the process itself hides one. The caller is the
 * only thread, and is here.
 *
 * `load` tests the walk and the bits of a small page on the running kernel, in
 * loader/gate/hidden_pages.c. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sample.h"

#define ENTRY_PRESENT (1ULL << 0)
#define ENTRY_HUGE (1ULL << 7)
#define ENTRY_HIDDEN (1ULL << 8)
/* Since Linux 6.6, an entry that cannot be written keeps its dirty bit in bit 58. */
#define ENTRY_DIRTY (1ULL << 6 | 1ULL << 58)
#define ENTRY_ADDRESS 0x000ffffffffff000ULL
/* Above this, an entry's bits may belong to memory encryption. */
#define PHYSICAL_LIMIT (1ULL << 46)

#define PAGE_SHIFT 12
#define HUGE_PAGE_SHIFT 21
#define BITS_PER_LEVEL 9
#define MAX_LEVELS 5
/* The map of all memory starts below this only with five levels of page tables. */
#define FOUR_LEVEL_KERNEL 0xffff800000000000ULL

struct hidden_read {
    __u64 direct_map;
    __u64 needed_flags;
    __u64 address;
    __u64 value;
    __u64 page; /* enum hidden_page */
};

/* `place` is where the entry lies, and the entry maps 2^shift bytes. */
INLINE void read_behind(struct hidden_read *read, __u64 place, __u64 entry, __u64 shift)
{
    const __u64 size = 1ULL << shift;
    /* An absent entry has its address inverted, as a defence against L1TF. */
    const __u64 frame = ~entry & ENTRY_ADDRESS & -size;
    __u64 entry_afterwards;

    if (entry & ENTRY_HIDDEN && frame < PHYSICAL_LIMIT &&
        (shift == PAGE_SHIFT || (shift == HUGE_PAGE_SHIFT && entry & ENTRY_HUGE)) &&
        read_word(read->direct_map + frame + (read->address & (size - 1)), &read->value) &&
        read_word(place, &entry_afterwards) && entry_afterwards == entry)
        read->page = entry & ENTRY_DIRTY ? HIDDEN_DIRTY : HIDDEN_CLEAN;
}

/* bpf_find_vma calls this with the mappings locked, so that no page table is freed meanwhile. */
static inline long walk_page_tables(struct task_struct *task, struct vm_area_struct *vma,
                                    void *context)
{
    struct hidden_read *read = context;
    const __u64 levels = read->direct_map < FOUR_LEVEL_KERNEL ? MAX_LEVELS : MAX_LEVELS - 1;
    __u64 table = (__u64)BPF_CORE_READ(task, mm, pgd);

    if (read->needed_flags & ~vma->vm_flags)
        return 0;
#pragma nounroll
    for (__u64 level = levels; level-- > 0;) {
        const __u64 shift = PAGE_SHIFT + level * BITS_PER_LEVEL;
        const __u64 place =
            table + (read->address >> shift) % (1 << BITS_PER_LEVEL) * sizeof(__u64);
        __u64 entry;

        if (!read_word(place, &entry))
            break;
        if (!(entry & ENTRY_PRESENT)) {
            read_behind(read, place, entry, shift);
            break;
        }
        if (entry & ENTRY_HUGE || (entry & ENTRY_ADDRESS) >= PHYSICAL_LIMIT)
            break;
        table = read->direct_map + (entry & ENTRY_ADDRESS);
    }
    return 0;
}

/* Reads the caller's 8 bytes at `address`, if they lie in one hidden page. `direct_map` is where
 * the map of all memory starts, or 0 if that is not known. Only `load`'s test may leave VM_READ out
 * of the flags that the mapping must have. */
INLINE enum hidden_page read_hidden_page(__u64 direct_map, __u64 needed_flags, __u64 address,
                                         __u64 *value)
{
    struct hidden_read read = {
        .direct_map = direct_map, .needed_flags = needed_flags, .address = address};

    if (!direct_map || address % PAGE_SIZE > PAGE_SIZE - sizeof(*value))
        return NOT_HIDDEN;
    bpf_find_vma(bpf_get_current_task_btf(), address, walk_page_tables, &read, 0);
    *value = read.value;
    return (enum hidden_page)read.page;
}
