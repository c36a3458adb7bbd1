/* Looks for an unknown driver among the descriptors that a process keeps across exec. */
#pragma once

#include "bpf/drivers.h"

#define DESCRIPTORS_PER_WORD 64
/* A larger table would keep exec in the hook for too long. */
#define MAX_INHERITED_DESCRIPTORS 65536

struct descriptor_scan {
    __u64 files;  /* the address of the table's array */
    __u64 bitmap; /* and of its bitmap of open descriptors */
    __u64 first;  /* the first descriptor of the word that is being looked at */
    __u64 word;
    __u64 found;
};

INLINE bool read_element(__u64 array, __u64 index, __u64 *element)
{
    return read_word(array + index * sizeof(*element), element);
}

/* Ends the loop after the word's last open descriptor. */
static inline long scan_descriptor(__u32 bit, void *context)
{
    struct descriptor_scan *scan = context;
    const __u64 rest = scan->word >> (bit % DESCRIPTORS_PER_WORD);
    __u64 file = 0;

    if (rest & 1) {
        read_element(scan->files, scan->first + bit, &file);
        if (hazard_of(file) == UNKNOWN_DRIVER)
            scan->found = true;
    }
    return rest <= 1;
}

static inline long scan_word(__u32 index, void *context)
{
    struct descriptor_scan *scan = context;

    scan->first = (__u64)index * DESCRIPTORS_PER_WORD;
    if (!read_element(scan->bitmap, index, &scan->word))
        scan->found = true;
    bpf_loop(DESCRIPTORS_PER_WORD, scan_descriptor, scan, 0);
    return 0;
}

/* For exec, which has given the caller a table of its own and closed what it must. */
INLINE bool holds_unknown_driver(void)
{
    const struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
    const __u32 size = table->max_fds;
    struct descriptor_scan scan = {.files = (__u64)BPF_CORE_READ(table, fd),
                                   .bitmap = (__u64)BPF_CORE_READ(table, open_fds)};

    if (size > MAX_INHERITED_DESCRIPTORS)
        return true;
    bpf_loop(size / DESCRIPTORS_PER_WORD, scan_word, &scan, 0);
    return scan.found != 0;
}
