/* Calls on the device as the user SELF_TEST_UID, whom the gate neither counts nor logs. */
#pragma once

#include <stdint.h>

/* No CPU has these registers, so a probe that got through would only fault. */
#define PROBE_REGISTER 0xdeadbeefU
#define UNLISTED_REGISTER (PROBE_REGISTER + 1)

enum call {
    PREAD,
    READ,
    PWRITE,
    WRITE,
    IOCTL,
    READING_IOCTL,
};

/* Changes the caller's credentials for good, so call it in a child. */
int probe_become_user(void);
/* Opens the node with these effective capabilities, which may be CAP_DAC_OVERRIDE and
 * CAP_SYS_RAWIO. Returns the descriptor or a negative errno. */
int probe_open_node(unsigned cpu, uint32_t capabilities);
/* Returns the call's errno, or 0. A write takes its value from `buffer`, which this fills in. */
int probe_call(int fd, enum call call, uint32_t msr, uint32_t value, uint32_t buffer[8]);
