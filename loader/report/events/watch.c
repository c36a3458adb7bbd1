#include "report/events/watch.h"

#include "cpu/probe/probe.h"
#include "gate/maps.h"
#include "report/events/monitors.h"
#include "util/cleanup.h"
#include "util/report.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <time.h>

#define DOORBELL_RECORD (BPF_RINGBUF_HDR_SZ + sizeof(uint64_t))

static int unloaded(void)
{
    return failure(-ENOENT, "the gate was unloaded");
}

/* Opens the gate, again if need be, to learn the plan in force. */
static int refresh(struct watch *watch)
{
    AUTO(gate_close) struct gate gate = {0};
    uint32_t log_id = 0;
    int error = gate_open(&gate);

    if (error)
        return error == -ENOENT && watch->log_id ? unloaded() : error;
    /* Each change of policy replaces this file, and `unload` removes it. We hold the lock here, so
     * no change can fall between reading the plan and watching the file. */
    if (watch->changes >= 0 &&
        inotify_add_watch(watch->changes, LIVE_PLAN_PATH, IN_ATTRIB | IN_DELETE_SELF) < 0)
        return system_failure("cannot watch %s", LIVE_PLAN_PATH);
    gate_unlock(&gate);
    error = gate_log_id(&gate, &log_id);
    if (error)
        return error;
    if (watch->log_id && watch->log_id != log_id)
        return unloaded();
    if (!watch->machine || strcmp(gate.plan.cpu_id, watch->gate.plan.cpu_id) != 0) {
        machine_close(&watch->machine);
        watch->machine = NULL;
        error = machine_open(gate.plan.cpu_id, &watch->machine);
    }
    const struct gate former = watch->gate;
    watch->gate = gate;
    watch->log_id = log_id;
    gate = former;
    return error;
}

int watch_open(struct watch *watch)
{
    return refresh(watch);
}

/* The doorbell, by which the kernel wakes readers, is a ring buffer that all readers share. Its
 * records hold no data, but the kernel wakes nobody once it is full, so each reader marks them as
 * consumed. The reader leaves one record, because epoll drops another reader's wake-up if the ring
 * is empty by the time that reader runs. The compare-and-swap keeps a slow reader from moving the
 * position back, which could fill the ring. */
static void rearm(const struct watch *watch)
{
    uint64_t produced = __atomic_load_n(watch->producer, __ATOMIC_ACQUIRE);
    uint64_t consumed = __atomic_load_n(watch->consumer, __ATOMIC_RELAXED);

    while (consumed + DOORBELL_RECORD < produced &&
           !__atomic_compare_exchange_n(watch->consumer, &consumed, produced - DOORBELL_RECORD,
                                        false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        continue;
}

static void *map_position(int doorbell, long page, int protection)
{
    void *position =
        mmap(NULL, sizeof(uint64_t), protection, MAP_SHARED, doorbell, page * getpagesize());

    return position == MAP_FAILED ? NULL : position;
}

int watch_listen(struct watch *watch)
{
    struct epoll_event edge = {.events = EPOLLIN | EPOLLET};

    if ((watch->poller = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (watch->changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0)
        return system_failure("cannot wait for events");
    int error = refresh(watch);
    if (error)
        return error;
    /* `refresh` will close this descriptor. The mappings below keep the file open, so epoll goes on
     * watching it. */
    int doorbell = watch->gate.maps[MAP_DOORBELL];
    if (!(watch->consumer = map_position(doorbell, 0, PROT_READ | PROT_WRITE)) ||
        !(watch->producer = map_position(doorbell, 1, PROT_READ)) ||
        epoll_ctl(watch->poller, EPOLL_CTL_ADD, doorbell, &edge) ||
        epoll_ctl(watch->poller, EPOLL_CTL_ADD, watch->changes, &edge))
        return system_failure("cannot listen to the doorbell");
    return 0;
}

void watch_close(struct watch *watch)
{
    if (watch->producer)
        munmap((void *)watch->producer, sizeof(uint64_t));
    if (watch->consumer)
        munmap(watch->consumer, sizeof(uint64_t));
    close_descriptor(&watch->poller);
    close_descriptor(&watch->changes);
    cursor_free(&watch->cursor);
    machine_close(&watch->machine);
    gate_close(&watch->gate);
}

static bool names_unknown_monitor(const struct plan *plan, const struct batch *batch)
{
    for (size_t i = 0; i < batch->event_count; i++) {
        const struct event *event = &batch->events[i];

        if (is_firing(event) && !monitor_with_id(plan, event->entry.monitor))
            return true;
    }
    return false;
}

int watch_read(struct watch *watch, struct batch *news)
{
    AUTO(batch_free) struct batch log = {0};

    if (watch->producer)
        rearm(watch);
    int error = batch_read(&watch->gate, watch->uid, &log);
    if (error)
        return error;
    *news = cursor_advance(&watch->cursor, &log, watch->depth);
    batch_name_jobs(news);
    /* A new monitor can fire before `apply` has replaced the file that we watch. If the log names a
     * monitor that we do not know, we read the plan again. */
    return names_unknown_monitor(&watch->gate.plan, news) ? refresh(watch) : 0;
}

static bool plan_changed(const struct watch *watch)
{
    struct inotify_event change;
    bool changed = false;

    while (read(watch->changes, &change, sizeof(change)) > 0)
        changed = true;
    return changed;
}

int watch_sleep(struct watch *watch)
{
    struct timespec *earliest = &watch->earliest_wake;
    struct epoll_event ready[2];

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, earliest, NULL);
    /* EINTR comes after SIGSTOP and SIGCONT. */
    if (epoll_wait(watch->poller, ready, 2, -1) < 0 && errno != EINTR)
        return system_failure("cannot wait for events");
    clock_gettime(CLOCK_MONOTONIC, earliest);
    earliest->tv_nsec += watch->pause_ms * 1000000L;
    earliest->tv_sec += earliest->tv_nsec / NS_PER_SECOND;
    earliest->tv_nsec %= NS_PER_SECOND;
    if (!plan_changed(watch))
        return 0;
    return gate_is_loaded() ? refresh(watch) : unloaded();
}

struct legend watch_legend(const struct watch *watch)
{
    return legend_now(watch->machine, &watch->gate.plan);
}
