/* Writes by ioctl bypass the msr:write_msr tracepoint, so a kprobe sees them reach the CPU. */
#pragma once

#include <stdint.h>

void trace_ioctls(void); /* forgets earlier ones */
unsigned traced_ioctls(uint32_t msr, uint64_t value);
