/* Second writers to the memory of a masked pwrite. */
#include "race.h"
#include "vmci.h"

#include <liburing.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static volatile uint64_t *buffer;
static int devices[2], other_fd;
static pid_t writer;

static void set_up_writer(void *memory)
{
    devices[0] = open_msr(0);
    writer = getpid();
    buffer = memory;
    *buffer = GOOD;
}

static enum outcome write_buffer(unsigned cpu)
{
    if (*buffer == BAD)
        RACE->rival_struck = true;
    long result = pwrite(devices[cpu], (void *)buffer, 8, MASKED);
    return outcome_of(result, result > 0 && inspect(cpu, MASKED) != GOOD);
}

static void expect_every_write_refused(void)
{
    assert_int_equal(run_race(write_buffer).count[ALLOWED], 0);
    assert_refused(pwrite(devices[0], (void *)buffer, 8, MASKED), EOPNOTSUPP, 0, MASKED);
    assert_written(ioctl_msr(devices[0], MASKED, GOOD), 0, MASKED, GOOD);
}

static void store(bool forbidden)
{
    ((volatile uint32_t *)buffer)[1] = (forbidden ? BAD : GOOD) >> 32;
}

/* A rival in the same address space writes too. */
static void set_up_two_writers(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    devices[1] = open_msr(1);
    rival_move = store;
    rival_attempt = write_buffer;
}

static void test_a_thread(void)
{
    set_up_two_writers();
    start_rival_thread(store);
    expect_every_write_refused();
}

static pid_t clone_on_new_stack(int (*body)(void *), int flags)
{
    return clone(body, (char *)map_pages(16, MAP_PRIVATE) + 16 * PAGE, flags | SIGCHLD, NULL);
}

static int kill_parent_and_run_rival(void *unused)
{
    kill(getppid(), SIGKILL);
    return run_rival(NULL);
}

static int lend_again(void *unused)
{
    return clone_on_new_stack(kill_parent_and_run_rival, CLONE_VM | CLONE_VFORK);
}

/* The last command ends a loan as a well-behaved vfork child does. */
static void test_a_vfork_grandchild(void)
{
    set_up_two_writers();
    clone_on_new_stack(lend_again, CLONE_VM | CLONE_VFORK);
    assert_shell("true");
    expect_every_write_refused();
}

static int leave_rival_and_exec(void *unused)
{
    clone_on_new_stack(run_rival, CLONE_VM);
    return execl("/bin/true", "true", NULL);
}

static void test_a_process_left_behind_by_a_vfork_child(void)
{
    set_up_two_writers();
    finish(clone_on_new_stack(leave_rival_and_exec, CLONE_VM | CLONE_VFORK));
    expect_every_write_refused();
}

static void test_a_value_that_ends_in_shared_memory(void)
{
    char *pages = map_pages(2, MAP_PRIVATE);

    assert_ptr_equal(mmap(pages + PAGE, PAGE, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                     pages + PAGE);
    set_up_writer(pages + PAGE - 4);
    start_rival_process(store);
    expect_every_write_refused();
}

static off_t rival_offset;

static void store_in_file(bool forbidden)
{
    assert_int_equal(pwrite(other_fd, &(uint64_t){forbidden ? BAD : GOOD}, 8, rival_offset), 8);
}

static void test_the_file_behind_a_private_mapping(void)
{
    devices[0] = open_msr(0);
    other_fd = memfd_create("value", 0);
    store_in_file(false);
    buffer = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, other_fd, 0);
    start_rival_process(store_in_file);
    expect_every_write_refused();
}

static void test_a_descriptor_for_proc_self_mem(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    other_fd = open("/proc/self/mem", O_RDWR);
    rival_offset = (off_t)buffer;
    start_rival_process(store_in_file);
    expect_every_write_refused();
}

static void store_through_proc(bool forbidden)
{
    if (!other_fd) {
        char path[32];

        snprintf(path, sizeof(path), "/proc/%d/mem", writer);
        other_fd = open(path, O_RDWR);
        rival_offset = (off_t)buffer;
    }
    store_in_file(forbidden);
}

static void test_a_process_that_attached_first(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    start_rival_process(store_through_proc);
    while (*buffer != BAD)
        continue;
    expect_every_write_refused();
}

static void store_remotely(bool forbidden)
{
    const struct iovec from = {&(uint64_t){forbidden ? BAD : GOOD}, 8}, to = {(void *)buffer, 8};

    if (process_vm_writev(writer, &from, 1, &to, 1, 0) < 0 && errno == EPERM)
        RACE->rival_struck = true;
}

static void test_a_process_that_attaches_later(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    assert_int_equal(write_buffer(0), ALLOWED);
    start_rival_process(store_remotely);
    assert_int_equal(run_race(write_buffer).count[REFUSED], 0);
}

static struct io_uring ring;

static void store_through_ring(bool forbidden)
{
    io_uring_prep_read_fixed(io_uring_get_sqe(&ring), other_fd, (void *)buffer, 8, 8 * forbidden,
                             0);
    io_uring_submit_and_wait(&ring, 1);
    io_uring_cq_advance(&ring, 1);
}

static int own_the_ring(void *unused)
{
    assert_int_equal(io_uring_queue_init(2, &ring, 0), 0);
    RACE->ring_fd = ring.ring_fd;
    reach_step(RING_READY);
    await_step(TARGET_READY);
    rival_move = store_through_ring;
    return run_rival(NULL);
}

/* The writer lends a page to another process's ring, and never has a ring of its own. */
static void test_a_ring_that_pinned_the_page(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    other_fd = memfd_create("values", 0);
    assert_int_equal(write(other_fd, ((uint64_t[]){GOOD, BAD}), 16), 16);
    clone_on_new_stack(own_the_ring, CLONE_FILES);
    await_step(RING_READY);
    assert_fails(syscall(SYS_io_uring_register, RACE->ring_fd, IORING_REGISTER_BUFFERS,
                         &(struct iovec){(void *)buffer, PAGE}, 1),
                 0);
    reach_step(TARGET_READY);
    expect_every_write_refused();
}

static void store_through_driver(bool forbidden)
{
    vmci_set_flag(other_fd, forbidden);
}

/* BAD differs from GOOD in the lowest bit of its sixth byte. */
static void test_a_driver_that_kept_the_page(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    other_fd = vmci_lend_flag((volatile char *)buffer + 5);
    start_rival_process(store_through_driver);
    expect_every_write_refused();
}

static enum outcome write_freed_page(unsigned cpu)
{
    *buffer = GOOD;
    madvise((void *)buffer, PAGE, MADV_FREE);
    /* This hands the page from the CPU's private list to reclaim. */
    madvise((void *)buffer, PAGE, MADV_COLD);
    long result = pwrite(devices[cpu], (void *)buffer, 8, NOT_ZERO);
    return outcome_of(result, result > 0 && inspect(cpu, NOT_ZERO) != GOOD);
}

static void test_reclaim_after_madv_free(void)
{
    set_up_writer(RACE->page = map_page(MAP_PRIVATE));
    RACE->page_owner = writer;
    reach_step(TARGET_READY);
    run_race(write_freed_page);
}

static void reclaim(bool unused)
{
    syscall(SYS_process_madvise, other_fd, &(struct iovec){RACE->page, PAGE}, 1, MADV_PAGEOUT, 0);
}

/* Root stands in for a shortage of memory. */
static void reclaim_until_over(void)
{
    other_fd = (int)syscall(SYS_pidfd_open, RACE->page_owner, 0);
    rival_move = reclaim;
    run_rival(NULL);
}

const struct race memory_races[] = {
    {"test_a_thread", test_a_thread, .needs_cpu_1 = true},
    {"test_a_vfork_grandchild", test_a_vfork_grandchild, .needs_cpu_1 = true},
    {"test_a_process_left_behind_by_a_vfork_child", test_a_process_left_behind_by_a_vfork_child,
     .needs_cpu_1 = true},
    {"test_a_value_that_ends_in_shared_memory", test_a_value_that_ends_in_shared_memory},
    {"test_the_file_behind_a_private_mapping", test_the_file_behind_a_private_mapping},
    {"test_a_descriptor_for_proc_self_mem", test_a_descriptor_for_proc_self_mem},
    {"test_a_process_that_attached_first", test_a_process_that_attached_first},
    {"test_a_process_that_attaches_later", test_a_process_that_attaches_later},
    {"test_a_ring_that_pinned_the_page", test_a_ring_that_pinned_the_page},
    {"test_a_driver_that_kept_the_page", test_a_driver_that_kept_the_page},
    {"test_reclaim_after_madv_free", test_reclaim_after_madv_free, reclaim_until_over},
    {0},
};
