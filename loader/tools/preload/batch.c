#include "tools/preload/batch.h"

#include "bpf/ask.h"
#include "tools/preload/batch_nodes.h"
#include "tools/preload/channel.h"
#include "tools/preload/device.h"
#include "tools/preload/raw.h"

#include <errno.h>
#include <sys/syscall.h>

#define PAGE 4096UL
#define NO_SUCH_REQUEST (-1)
#define TRIAL_TRIES 4

#define FOR_EACH_OPERATION(each, batch)                                                         \
    for (struct batch_operation * (each) = (batch)->operations, *end = (each) + (batch)->count; \
         (each) < end; (each)++)

/* Whether the 8 bytes at `place` can be read. This call copies them before it finds that it has
 * been asked for nothing. */
static bool is_readable(uintptr_t place)
{
    return place && raw_syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, (long)place, 0,
                                sizeof(uint64_t)) != -EFAULT;
}

/* Has the kernel store the time there, and takes that back. */
static bool is_writable(uint64_t *place)
{
    if (!is_readable((uintptr_t)place))
        return false;

    const uint64_t former = *place;

    if (raw_syscall(SYS_time, (long)place, 0, 0, 0) == -EFAULT)
        return false;
    *place = former;
    return true;
}

/* A tool gets EFAULT from the module for a bad pointer, and so must not get SIGSEGV from us. */
static bool are_writable(struct batch_operation *operations, uint32_t count)
{
    const uintptr_t end = (uintptr_t)(operations + count);

    for (uintptr_t at = (uintptr_t)operations; at < end; at = (at | (PAGE - 1)) + 1) {
        if (!is_writable((uint64_t *)(at + sizeof(uint64_t) > end ? end - sizeof(uint64_t) : at)))
            return false;
    }
    return end > (uintptr_t)operations;
}

static int copy_request(const struct batch *request, struct batch *copy)
{
    const uintptr_t at = (uintptr_t)request;

    if (!is_readable(at) ||
        (at % PAGE > PAGE - sizeof(*request) && !is_readable(at + sizeof(uint64_t))))
        return -EFAULT;
    *copy = *request;
    if (!copy->count)
        return -EINVAL;
    if (copy->count > MAX_BATCH_OPERATIONS)
        return -E2BIG;
    return are_writable(copy->operations, copy->count) ? 0 : -EFAULT;
}

/* Returns whether the register is listed. */
static inline bool find_mask(const struct batch_table *table, struct batch_operation *operation)
{
    const struct batch_entry *entry =
        &table->slots[batch_slot(table, batch_key(table, operation->cpu, operation->msr))];

    if (LIKELY(entry->key))
        operation->mask = entry->mask;
    else if (table->unconfined)
        operation->mask = UINT64_MAX;
    return entry->key || table->unconfined;
}

/* Reads change nothing, so the table will do for them, although it may be a moment out of date. */
static bool has_only_listed_reads(const struct batch *batch, const struct batch_table *table,
                                  struct batch_nodes *nodes)
{
    FOR_EACH_OPERATION(operation, batch)
    {
        if (UNLIKELY(!operation->is_read || operation->cpu >= MAX_CPUS ||
                     !find_mask(table, operation)))
            return false;
        if (UNLIKELY(!batch_node_is_ready(nodes, operation->cpu)) &&
            batch_nodes_check(nodes, operation->cpu) < 0)
            return false;
        operation->error = 0;
    }
    return true;
}

/* What the gate would say. It has no answer for root, whom it allows everything. */
static enum reason ask_gate(int fd, enum operation operation, uint32_t msr, uint64_t value)
{
    const struct trial trial = {value, msr, (uint16_t)operation,
                                offsetof(struct trial_result, verdict.reason)};
    long answer = -EFAULT;

    for (unsigned tries = 0; tries < TRIAL_TRIES && answer == -EFAULT; tries++)
        answer = raw_syscall(SYS_ioctl, fd, ASK_TRIAL, (long)&trial, 0);
    return -answer < ANSWER_BASE ? REASON_ALLOWED : (enum reason)(-answer - ANSWER_BASE);
}

/* A read that will be refused is made all the same, so that the gate logs it. */
static int rehearse_read(int fd, uint32_t msr)
{
    uint64_t unused;

    if (ask_gate(fd, OP_READ, msr, 0) == REASON_ALLOWED)
        return 0;

    int error = device_read(fd, msr, &unused);

    return is_refusal(error) ? -error : 0;
}

static int rehearse_write(int fd, uint32_t msr, uint64_t value)
{
    /* A register that faults fails its own operation later, and no other. */
    if (device_merge(fd, msr, &value) == EIO)
        return 0;

    const enum reason reason = ask_gate(fd, OP_WRITE, msr, value);
    const int error = reason == REASON_BUSY || reason == REASON_KERNEL_BUSY ? EBUSY : EACCES;

    if (reason == REASON_ALLOWED)
        return 0;
    device_report(fd, REFUSED_WRITE, msr, value, error);
    return reason == REASON_READ_ONLY ? -EROFS : -error;
}

static int rehearse(struct batch_operation *operation, const struct batch_table *table,
                    struct batch_nodes *nodes)
{
    const int fd = operation->cpu < MAX_CPUS ? batch_nodes_check(nodes, operation->cpu) : -ENXIO;

    if (fd == -EACCES || fd == -EPERM) {
        channel_tell(
            &(struct request){.kind = REFUSED_OPEN, .cpu = operation->cpu, .error = (uint16_t)-fd});
        return -EACCES;
    }
    if (fd < 0)
        return fd == -ENOENT ? -ENXIO : fd;
    if (table)
        find_mask(table, operation);
    if (operation->is_read)
        return rehearse_read(fd, operation->msr);
    channel_tell(&(struct request){.kind = OPENED_FOR_WRITING, .cpu = operation->cpu});
    return rehearse_write(fd, operation->msr, operation->value);
}

/* Asks the gate about each operation before any is made. As in the module, the last error is that
 * of the call. */
static int rehearse_all(const struct batch *batch, const struct batch_table *table,
                        struct batch_nodes *nodes)
{
    int last_error = 0;

    batch_nodes_doubt(nodes);
    FOR_EACH_OPERATION(operation, batch)
    {
        operation->error = rehearse(operation, table, nodes);
        last_error = operation->error ?: last_error;
    }
    return last_error;
}

/* Here it is the first error. */
static int perform_all(const struct batch *batch, const struct batch_nodes *nodes)
{
    int first_error = 0;

    FOR_EACH_OPERATION(operation, batch)
    {
        const int fd = nodes->of_cpu[operation->cpu % MAX_CPUS].fd;
        const long result =
            LIKELY(operation->is_read)
                ? raw_syscall(SYS_pread64, fd, (long)&operation->value, sizeof(uint64_t),
                              operation->msr)
                : -device_write(fd, DEVICE_MERGING, operation->msr, operation->value);

        if (LIKELY(result >= 0))
            continue;
        if (operation->is_read)
            device_report(fd, REFUSED_READ, operation->msr, 0, (int)-result);
        operation->error = (int32_t)result;
        first_error = first_error ?: operation->error;
    }
    return first_error;
}

int batch_run(const struct batch *request)
{
    struct batch batch;
    int error = copy_request(request, &batch);

    if (error)
        return error;

    const struct batch_table *table = channel_batch_table();
    struct batch_nodes *nodes = batch_nodes_take();

    if (!nodes)
        return -ENOMEM;
    if (!table || !has_only_listed_reads(&batch, table, nodes))
        error = rehearse_all(&batch, table, nodes);
    error = error ?: perform_all(&batch, nodes);
    batch_nodes_give_back(nodes);
    return error;
}
