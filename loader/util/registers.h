/* The registers of every CPU, behind an interface that a simulated machine can also provide. */
#pragma once

#include "bpf/abi.h"

#include <stdbool.h>
#include <stdint.h>

/* These return a negative errno without a message. */
struct registers {
    int (*read)(struct registers *self, unsigned cpu, uint32_t msr, uint64_t *value);
    int (*write)(struct registers *self, unsigned cpu, uint32_t msr, uint64_t value);
    /* Puts a question to the gate, and returns the answer. Use it through util/ask.h. */
    int (*ask)(struct registers *self, unsigned cpu, unsigned question, unsigned argument);
};

/* The msr driver's nodes, each opened at its first use. */
struct msr_nodes {
    struct registers registers;
    bool gate_answers;
    int fds[MAX_CPUS];
};

/* Raises this process's limit on open files, which a large machine's nodes exceed. */
struct msr_nodes msr_nodes_open(void);
/* Closes one node. Its next use opens it again. */
void msr_nodes_close_one(struct msr_nodes *nodes, unsigned cpu);
void msr_nodes_close(struct msr_nodes *nodes);
