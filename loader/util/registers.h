/* The registers of every CPU, behind an interface that a simulated machine can also provide. */
#pragma once

#include "bpf/abi.h"

#include <stdint.h>

/* Both return a negative errno in silence. */
struct registers {
    int (*read)(struct registers *self, unsigned cpu, uint32_t msr, uint64_t *value);
    int (*write)(struct registers *self, unsigned cpu, uint32_t msr, uint64_t value);
};

/* The msr driver's nodes, each opened at its first use. */
struct msr_nodes {
    struct registers registers;
    int fds[MAX_CPUS];
};

/* Raises this process's limit on open files, which a large machine's nodes exceed. */
struct msr_nodes msr_nodes_open(void);
void msr_nodes_close(struct msr_nodes *nodes);
