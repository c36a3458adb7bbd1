/* Reads the kernel's own copy of an argument from its stack, where no user can change it. `load`
 * measures where the copy lies, relative to a hook's context. */
#pragma once

#include "bpf/maps.h"

/* Whether the calls that led here are the measured ones. If so, the copy lies where it did then. */
INLINE bool frames_match(__u64 context, const struct frame_layout *layout)
{
    if (!layout->check_count)
        return false;
#pragma unroll
    for (__u64 i = 0; i < MAX_FRAME_CHECKS; i++) {
        __u64 found;

        if (i >= layout->check_count)
            break;
        if (bpf_probe_read_kernel(&found, sizeof(found), (void *)(context + layout->offset[i])) ||
            found != layout->address[i])
            return false;
    }
    return true;
}

INLINE bool read_kernel_copy(__u64 context, enum frame frame, void *copy, __u32 size)
{
    return frames_match(context, &state.frames[frame]) &&
           !bpf_probe_read_kernel(copy, size, (void *)(context + state.frames[frame].copy_offset));
}
