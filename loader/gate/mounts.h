/* The mounts of the gate's own BPF file system. The programs stay attached as long as it is mounted
 * somewhere, so it is mounted twice: on PIN_ROOT, where commands use it, and on PIN_ANCHOR. */
#pragma once

/* Makes whichever of the two mounts is missing. */
int mounts_make(void);
/* If only the anchor still shows the pins, mounts them on PIN_ROOT again. */
int mounts_recover(void);
/* Unmounts both, and whatever was mounted over them. */
int mounts_remove(void);
