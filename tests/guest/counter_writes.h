/* Writes to the counters of a test CPU, through a user's descriptor. */
#pragma once

#include <stdint.h>

/* With `error` 0, the write reaches the CPU and the register then holds the value. Otherwise the
 * write fails with that errno, never reaches the CPU, and the register is as it was. */
void assert_outcome(int node, uint32_t msr, uint64_t value, int error);

#define assert_busy(node, msr, value) assert_outcome(node, msr, value, EBUSY)
#define assert_reaches(node, msr, value) assert_outcome(node, msr, value, 0)
#define assert_allowed(node, msr, value) assert_fails(ioctl_msr(node, msr, value), 0)
