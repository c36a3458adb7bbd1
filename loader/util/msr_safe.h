/* What the module msr-safe offers its clients. */
#pragma once

#include <linux/ioctl.h>
#include <stdint.h>

#define MSR_SAFE_ALLOWLIST "/dev/cpu/msr_allowlist"
#define MSR_SAFE_WHITELIST "/dev/cpu/msr_whitelist" /* its name before 1.5 */
#define MSR_SAFE_VERSION "/dev/cpu/msr_safe_version"
#define MSR_SAFE_BATCH "/dev/cpu/msr_batch"

struct batch_operation {
    uint16_t cpu;
    uint16_t is_read;
    int32_t error; /* negative */
    uint32_t msr;
    uint64_t value;
    uint64_t mask; /* set for each register that is listed */
};

struct batch {
    uint32_t count;
    uint32_t version; /* padding before 1.8, and no release looks at it */
    struct batch_operation *operations;
};

#define BATCH_IOCTL _IOWR('c', 0xa2, struct batch)
/* The module copies a batch into one allocation, which can be 4 MiB at most. */
#define MAX_BATCH_OPERATIONS ((4U << 20) / sizeof(struct batch_operation))
