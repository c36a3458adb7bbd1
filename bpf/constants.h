/* The kernel's macros that differ between kernels. `load` checks each against the running one, in
 * loader/gate/constants.c. kernel.h has those that do not differ. */
#pragma once

/* MMF_HAS_PINNED is one of these bits: 28 up to Linux 6.0 and RHEL 9.2, and 27 since. */
#define MMF_MAY_MEAN_PINNED (3ULL << 27)

/* New in Linux 6.11. A backport could give it another bit. */
#define VM_DROPPABLE (1ULL << 40)
