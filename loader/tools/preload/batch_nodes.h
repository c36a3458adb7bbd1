/* The descriptors through which batches reach the CPUs. Opening them for each batch would cost more
 * than its reads, so they stay open until the tool closes a batch device. A batch has a set to
 * itself while it runs, so threads need no lock. These are async-signal-safe. */
#pragma once

#include "bpf/abi.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct batch_node {
    int fd;
    uint32_t serial;  /* 0: not open */
    uint64_t checked; /* the set's `era` when fd was last seen to be ours */
};

struct batch_nodes {
    struct batch_nodes *next;
    atomic_flag busy;
    uint64_t era, closings;
    struct batch_node of_cpu[MAX_CPUS];
};

/* NULL if there is no memory. */
struct batch_nodes *batch_nodes_take(void);
void batch_nodes_give_back(struct batch_nodes *nodes);
/* Has each descriptor checked again before its next use. */
void batch_nodes_doubt(struct batch_nodes *nodes);
/* The CPU's descriptor, or a negative errno. */
int batch_nodes_check(struct batch_nodes *nodes, unsigned cpu);

static inline bool batch_node_is_ready(const struct batch_nodes *nodes, unsigned cpu)
{
    return nodes->of_cpu[cpu].checked == nodes->era;
}

/* When the tool closes this descriptor, the nodes are closed too. */
void batch_nodes_last_as_long_as(int fd);
/* The tool is about to close these descriptors. */
void batch_nodes_forget(unsigned first_fd, unsigned last_fd);
