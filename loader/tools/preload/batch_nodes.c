#include "tools/preload/batch_nodes.h"

#include "tools/preload/device.h"
#include "tools/preload/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No CPU has this register. */
#define NO_REGISTER 0xdeadbeefL

enum use {
    OTHER,
    NODE,
    BATCH_DEVICE,
};

static struct batch_nodes *_Atomic sets;
static _Atomic uint8_t use_of[REMEMBERED_DESCRIPTORS];
static _Atomic uint64_t closings; /* of descriptors that may have been nodes */

static void note_use(int fd, enum use use)
{
    if (fd < REMEMBERED_DESCRIPTORS && use_of[fd] != use)
        use_of[fd] = (uint8_t)use;
}

/* A tool may close our descriptor, and get its number for another file. The child of a vfork closes
 * them too, in our memory but not in our table of descriptors. So a closing only raises a doubt,
 * and the file's position tells whether it is still ours. */
static long position_of(const struct batch_node *node)
{
    return (long)(node->serial & INT32_MAX) << 32 | NO_REGISTER;
}

static bool is_ours(const struct batch_node *node)
{
    return node->serial && raw_syscall(SYS_lseek, node->fd, 0, SEEK_CUR, 0) == position_of(node);
}

/* The node of a CPU that goes offline is removed. */
static bool was_removed(const struct batch_node *node)
{
    struct stat file = {0};

    return raw_syscall(SYS_fstat, node->fd, (long)&file, 0, 0) || !file.st_nlink;
}

static int open_node(struct batch_node *node, unsigned cpu)
{
    static _Atomic uint32_t serials;
    int fd = device_open(cpu, O_RDWR);

    *node = (struct batch_node){0};
    if (fd < 0)
        return -errno;
    *node = (struct batch_node){.fd = fd, .serial = ++serials};
    raw_syscall(SYS_lseek, fd, position_of(node), SEEK_SET, 0);
    device_mark_merging(fd);
    note_use(fd, NODE);
    return 0;
}

int batch_nodes_check(struct batch_nodes *nodes, unsigned cpu)
{
    struct batch_node *node = &nodes->of_cpu[cpu];

    if (batch_node_is_ready(nodes, cpu))
        return node->fd;

    const bool ours = is_ours(node), stale = ours && was_removed(node);

    if (stale)
        raw_syscall(SYS_close, node->fd, 0, 0, 0);

    int error = !ours || stale ? open_node(node, cpu) : 0;

    if (error)
        return error;
    node->checked = nodes->era;
    return node->fd;
}

void batch_nodes_doubt(struct batch_nodes *nodes)
{
    nodes->era++;
}

static struct batch_nodes *add_set(void)
{
    struct batch_nodes *nodes =
        mmap(NULL, sizeof(*nodes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (nodes == MAP_FAILED)
        return NULL;
    atomic_flag_test_and_set(&nodes->busy);
    nodes->era = 1;
    while (!atomic_compare_exchange_weak(&sets, &nodes->next, nodes))
        continue;
    return nodes;
}

struct batch_nodes *batch_nodes_take(void)
{
    struct batch_nodes *nodes = sets;
    const uint64_t now = closings;

    while (nodes && atomic_flag_test_and_set(&nodes->busy))
        nodes = nodes->next;
    nodes = nodes ?: add_set();
    if (nodes && nodes->closings != now) {
        nodes->closings = now;
        batch_nodes_doubt(nodes);
    }
    return nodes;
}

void batch_nodes_give_back(struct batch_nodes *nodes)
{
    atomic_flag_clear(&nodes->busy);
}

void batch_nodes_last_as_long_as(int fd)
{
    note_use(fd, BATCH_DEVICE);
}

static void close_idle_sets(void)
{
    for (struct batch_nodes *nodes = sets; nodes; nodes = nodes->next) {
        if (atomic_flag_test_and_set(&nodes->busy))
            continue;
        for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++) {
            if (is_ours(&nodes->of_cpu[cpu]))
                raw_syscall(SYS_close, nodes->of_cpu[cpu].fd, 0, 0, 0);
        }
        batch_nodes_doubt(nodes);
        batch_nodes_give_back(nodes);
    }
}

void batch_nodes_forget(unsigned first_fd, unsigned last_fd)
{
    if (!sets)
        return;
    if (last_fd >= REMEMBERED_DESCRIPTORS)
        closings++;
    for (unsigned fd = first_fd; fd <= last_fd && fd < REMEMBERED_DESCRIPTORS; fd++) {
        /* A node keeps its note, in case the caller is the child of a vfork. */
        if (use_of[fd] == NODE)
            closings++;
        if (use_of[fd] == BATCH_DEVICE) {
            use_of[fd] = OTHER;
            close_idle_sets();
        }
    }
}
