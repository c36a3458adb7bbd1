#include "util/registers.h"

#include "util/ask.h"
#include "util/cleanup.h"
#include "util/msr.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

static int node_of(struct registers *self, unsigned cpu)
{
    int *fd = &((struct msr_nodes *)self)->fds[cpu];

    if (*fd < 0)
        *fd = msr_open(cpu, O_RDWR);
    return *fd;
}

static int read_node(struct registers *self, unsigned cpu, uint32_t msr, uint64_t *value)
{
    int fd = node_of(self, cpu);

    return fd < 0 ? fd : msr_read(fd, msr, value);
}

static int write_node(struct registers *self, unsigned cpu, uint32_t msr, uint64_t value)
{
    int fd = node_of(self, cpu);

    return fd < 0 ? fd : msr_write(fd, msr, value);
}

static int ask_node(struct registers *self, unsigned cpu, unsigned question, unsigned argument)
{
    if (!((struct msr_nodes *)self)->gate_answers)
        return -ENOTTY;
    int fd = node_of(self, cpu);

    return fd < 0 ? fd : msr_ask(fd, question, argument);
}

struct msr_nodes msr_nodes_open(void)
{
    struct msr_nodes nodes = {.registers = {read_node, write_node, ask_node},
                              .gate_answers = access(ANSWERS_PATH, F_OK) == 0};
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
        nodes.fds[cpu] = -1;
    return nodes;
}

void msr_nodes_close_one(struct msr_nodes *nodes, unsigned cpu)
{
    close_descriptor(&nodes->fds[cpu]);
    nodes->fds[cpu] = -1;
}

void msr_nodes_close(struct msr_nodes *nodes)
{
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
        close_descriptor(&nodes->fds[cpu]);
}
