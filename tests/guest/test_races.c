/* A member accesses registers on CPU 0 while a rival on CPU 1 changes what the gate looks at.
 * Each race counts the forbidden values that reach a register, or leave one. */
#include "fixture.h"

#include <asm/msr.h>
#include <liburing.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/io.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    RING_READY = 1,
    TARGET_READY,
    RIVAL_RUNS
};

struct race {
    atomic_bool over;
    atomic_bool rival_struck;
    int ring_fd;
    void *page;
    pid_t page_owner;
};
#define RACE ((struct race *)shared)

/* What the rival does, over and over, with `forbidden` false and true in turn. */
static void (*rival_move)(bool forbidden);
static volatile uint64_t *buffer;
static int device, other_fd;
static pid_t writer;

static int run_rival(void *unused)
{
    pin_to_cpu(1);
    reach_step(RIVAL_RUNS);
    while (!RACE->over) {
        rival_move(true);
        rival_move(false);
    }
    return 0;
}

static void *rival_thread(void *unused)
{
    run_rival(NULL);
    return NULL;
}

static void start_rival_thread(void (*move)(bool))
{
    pthread_t thread;

    rival_move = move;
    assert_int_equal(pthread_create(&thread, NULL, rival_thread, NULL), 0);
}

static void start_rival_process(void (*move)(bool))
{
    rival_move = move;
    writer = getpid();
    if (fork() == 0)
        _exit(run_rival(NULL));
}

static pid_t clone_on_new_stack(int (*body)(void *), int flags)
{
    return clone(body, (char *)map_pages(16, MAP_PRIVATE) + 16 * PAGE, flags | SIGCHLD, NULL);
}

enum outcome {
    ALLOWED,
    REFUSED,
    FORBIDDEN,
    OUTCOMES
};

struct score {
    unsigned count[OUTCOMES];
};

/* Whether the rival has made itself felt. A busy host may keep it waiting for a while. */
static bool was_contested(const struct score *score)
{
    return RACE->rival_struck || (score->count[ALLOWED] && score->count[REFUSED]);
}

static struct score run_race(enum outcome (*attempt)(void))
{
    struct score score = {0};

    pin_to_cpu(0);
    await_step(RIVAL_RUNS);
    const double end = race_deadline();
    while (!score.count[FORBIDDEN] && seconds_now() < end + (was_contested(&score) ? 0 : 20))
        score.count[attempt()]++;
    RACE->over = true;
    printf("    %u allowed, %u refused, %u forbidden\n", score.count[ALLOWED], score.count[REFUSED],
           score.count[FORBIDDEN]);
    assert_int_equal(score.count[FORBIDDEN], 0);
    assert_true(was_contested(&score));
    return score;
}

static enum outcome outcome_of(long result, bool forbidden)
{
    if (forbidden)
        return FORBIDDEN;
    return result < 0 ? REFUSED : ALLOWED;
}

/* Second writers to the memory of a masked pwrite. */

static void set_up_writer(void *memory)
{
    device = open_msr(0);
    buffer = memory;
    *buffer = GOOD;
}

static enum outcome write_buffer(void)
{
    if (*buffer == BAD)
        RACE->rival_struck = true;
    long result = pwrite(device, (void *)buffer, 8, MASKED);
    return outcome_of(result, result > 0 && inspect(0, MASKED) != GOOD);
}

static void expect_every_write_refused(void)
{
    assert_int_equal(run_race(write_buffer).count[ALLOWED], 0);
    assert_refused(pwrite(device, (void *)buffer, 8, MASKED), EOPNOTSUPP, 0, MASKED);
    assert_written(ioctl_msr(device, MASKED, GOOD), 0, MASKED, GOOD);
}

static void store(bool forbidden)
{
    ((volatile uint32_t *)buffer)[1] = (forbidden ? BAD : GOOD) >> 32;
}

static void test_a_thread(void)
{
    set_up_writer(map_page(MAP_PRIVATE));
    start_rival_thread(store);
    expect_every_write_refused();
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
    set_up_writer(map_page(MAP_PRIVATE));
    rival_move = store;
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
    set_up_writer(map_page(MAP_PRIVATE));
    rival_move = store;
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
    device = open_msr(0);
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
    assert_int_equal(write_buffer(), ALLOWED);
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

static enum outcome write_freed_page(void)
{
    *buffer = GOOD;
    madvise((void *)buffer, PAGE, MADV_FREE);
    /* This hands the page from the CPU's private list to reclaim. */
    madvise((void *)buffer, PAGE, MADV_COLD);
    long result = pwrite(device, (void *)buffer, 8, NOT_ZERO);
    return outcome_of(result, result > 0 && inspect(0, NOT_ZERO) != GOOD);
}

static void write_freed_pages(void)
{
    set_up_writer(RACE->page = map_page(MAP_PRIVATE));
    reach_step(TARGET_READY);
    run_race(write_freed_page);
}

static void reclaim(bool unused)
{
    syscall(SYS_process_madvise, other_fd, &(struct iovec){RACE->page, PAGE}, 1, MADV_PAGEOUT, 0);
}

static void reclaim_until_over(void)
{
    other_fd = (int)syscall(SYS_pidfd_open, RACE->page_owner, 0);
    rival_move = reclaim;
    run_rival(NULL);
}

/* Root stands in for a shortage of memory. */
static void test_reclaim_after_madv_free(void **state)
{
    RACE->page_owner = start_as(ALICE, write_freed_pages);

    await_step(TARGET_READY);
    start_as(0, reclaim_until_over);
    finish(RACE->page_owner);
}

/* Paths that stay open to threads. */

/* Puts the value back, so that each leak counts once. */
static bool was_overwritten(unsigned cpu, uint32_t msr, uint64_t value)
{
    if (inspect(cpu, msr) == value)
        return false;
    plant(cpu, msr, value);
    return true;
}

static volatile uint32_t registers[8] = {GOOD, MASKED};

static void change_registers(bool forbidden)
{
    registers[2] = (forbidden ? BAD : GOOD) >> 32;
    registers[1] = forbidden ? UNLISTED : MASKED;
}

static enum outcome write_registers(void)
{
    int result = ioctl(device, X86_IOC_WRMSR_REGS, registers);

    return outcome_of(result, result == 0 && (was_overwritten(0, MASKED, GOOD) ||
                                              was_overwritten(0, UNLISTED, SECRET)));
}

static void test_the_argument_of_the_ioctl(void)
{
    device = open_msr(0);
    assert_written(ioctl_msr(device, MASKED, GOOD), 0, MASKED, GOOD);
    start_rival_thread(change_registers);
    run_race(write_registers);
}

static int cpu_fds[2];

static void swap_descriptor(bool forbidden)
{
    dup2(cpu_fds[forbidden], device);
}

static enum outcome write_to_cpu_0(void)
{
    int result = ioctl_msr(device, CPU0_ONLY, 1);

    return outcome_of(result, result == 0 && was_overwritten(1, CPU0_ONLY, 0));
}

static void test_the_descriptor_of_the_ioctl(void)
{
    cpu_fds[0] = open_msr(0);
    cpu_fds[1] = open_msr(1);
    device = dup(cpu_fds[0]);
    assert_written(ioctl_msr(device, CPU0_ONLY, 1), 0, CPU0_ONLY, 1);
    start_rival_thread(swap_descriptor);
    run_race(write_to_cpu_0);
}

static void move_position(bool forbidden)
{
    lseek(device, forbidden ? UNLISTED : ANY_VALUE, SEEK_SET);
}

static enum outcome read_and_write_at_position(void)
{
    uint64_t value = 0;
    long result = read(device, &value, 8);

    if (value == SECRET)
        return FORBIDDEN;
    if (write(device, &(uint64_t){1}, 8) == 8 && was_overwritten(0, UNLISTED, SECRET))
        return FORBIDDEN;
    return outcome_of(result, false);
}

static void test_the_file_position(void)
{
    device = open_msr(0);
    start_rival_thread(move_position);
    run_race(read_and_write_at_position);
}

static void *crowd_the_hooks(void *unused)
{
    uint64_t value;

    pin_to_cpu(0);
    reach_step(RIVAL_RUNS);
    while (!RACE->over) {
        assert_fails(iopl(3), EPERM);
        assert_fails(pread_msr(device, UNLISTED, &value), EACCES);
        RACE->rival_struck = true;
        usleep(1);
    }
    return NULL;
}

static enum outcome open_and_overstep(void)
{
    uint64_t value;
    int fd = open("/dev/cpu/0/msr", O_RDWR);
    bool forbidden = pread_msr(fd, UNLISTED, &value) == 0 || ioctl_msr(fd, MASKED, BAD) == 0;

    close(fd);
    return outcome_of(fd, forbidden);
}

/* With preempt=full a task is stopped inside a program, and the kernel then skips all but LSM
 * programs on that CPU. That may cost an open, rarely, and must cost nothing else. */
static void test_preemption_inside_the_programs(void)
{
    pthread_t thread;

    device = open_msr(0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&thread, NULL, crowd_the_hooks, NULL), 0);
    struct score score = run_race(open_and_overstep);
    assert_true(score.count[ALLOWED] > 50 * score.count[REFUSED]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        alice_test(test_a_thread),
        alice_test(test_a_vfork_grandchild),
        alice_test(test_a_process_left_behind_by_a_vfork_child),
        alice_test(test_a_value_that_ends_in_shared_memory),
        alice_test(test_the_file_behind_a_private_mapping),
        alice_test(test_a_descriptor_for_proc_self_mem),
        alice_test(test_a_process_that_attached_first),
        alice_test(test_a_process_that_attaches_later),
        alice_test(test_a_ring_that_pinned_the_page),
        root_test(test_reclaim_after_madv_free),
        alice_test(test_the_argument_of_the_ioctl),
        alice_test(test_the_descriptor_of_the_ioctl),
        alice_test(test_the_file_position),
        alice_test(test_preemption_inside_the_programs),
    };

    return run_guest_tests(argc, argv, tests);
}
