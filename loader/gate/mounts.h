/* The mounts of the gate's own BPF file system. The programs stay attached as long as it is mounted
 * somewhere, so it is mounted twice: on PIN_ROOT, where commands use it, and on PIN_ANCHOR. */
#pragma once

#include <stdbool.h>

/* Makes whichever of the two mounts is missing. */
int mounts_make(void);
/* If only the anchor still shows the pins, mounts them on PIN_ROOT again. */
int mounts_recover(void);
/* Unmounts both, and whatever was mounted over them. */
int mounts_remove(void);

/* Call it when PIN_ROOT holds no programs in force. Returns 0 if the kernel has none either,
 * -EXDEV if it has, and another negative errno if it will not say. It prints nothing. */
int mounts_find_hidden_gate(void);

#define GATE_IS_HIDDEN "a gate is running, but this mount namespace does not show its pins"
#define GATE_IS_HIDDEN_ADVICE \
    "run msrgate on the host, outside any container or sandbox, as with `nsenter -t 1 -m`"
