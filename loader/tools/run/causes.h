/* Causes that lie behind many refusals, or behind a tool's zeros. */
#pragma once

#include "cpu/machine.h"

#include <sys/types.h>

#define MEMORY_OUT_OF_REACH                                                                     \
    "Intel's memory controllers lie behind PCI or MMIO, which no grant reaches, so this tool "  \
    "will show no memory bandwidth; `msrgate stat -e memory-read,memory-write` measures it by " \
    "other means"

bool is_box_register(const struct machine *machine, uint32_t msr);
/* For a register that no rule lists: a phrase that is the same for all those that are missing for
 * the same cause, or NULL. The caller frees it. */
char *common_cause(const struct machine *machine, uint32_t msr);
/* Whether the process is pcm, or likwid with a group that needs Intel's memory controllers. */
bool wants_memory_controllers(const struct machine *machine, pid_t tool);
