/* Reads the kernel's own copy of an argument from its stack, where no thread can change it. */
#pragma once

#include "bpf/maps.h"

/* Whether the calls that led here are the calibrated ones. If so, the frames have their sizes. */
SUBROUTINE int frames_match(__u64 context, const struct frame_layout *layout)
{
    if (!layout || !layout->check_count)
        return false;
    for (__u32 i = 0; i < MAX_FRAME_CHECKS && i < layout->check_count; i++) {
        __u64 found;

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
