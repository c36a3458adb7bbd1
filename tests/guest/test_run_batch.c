/* Batches under `msrgate run`, in what msr-safe has no counterpart for, and beside threads, fork
 * and dup. tests/system/msr-safe.sh compares the rest with the module. */
#include "under_run.h"

#include "util/msr_safe.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PLAIN 0x203
#define BOUNDED 0x204
#define CPU1_ONLY 0x205
#define FIRST_OF_THREADS 0x206
#define THREADS 4
#define INHERITED_FD 50

#define READ(cpu, msr)             \
    {                              \
        cpu, true, 77, msr, 77, 77 \
    }
#define WRITE(cpu, msr, value)         \
    {                                  \
        cpu, false, 77, msr, value, 77 \
    }
#define run(fd, operations) \
    ioctl(fd, BATCH_IOCTL, &(struct batch){COUNT_OF(operations), 0, operations})

static void use_mask(unsigned mask)
{
    use_policy("version: 1\n"
               "grants:\n"
               "  - user: alice\n"
               "    registers:\n"
               "      - {msr: 0x203, write: %#x, unsafe: true}\n"
               "      - {msr: 0x204, write: 0xff, bounds: [{bits: 0-7, max: 20}], unsafe: true}\n"
               "      - {msr: 0x206, write: 0xffff, unsafe: true}\n"
               "      - {msr: 0x207, write: 0xffff, unsafe: true}\n"
               "      - {msr: 0x208, write: 0xffff, unsafe: true}\n"
               "      - {msr: 0x209, write: 0xffff, unsafe: true}\n"
               "  - {user: alice, cpus: 1, registers: [{msr: 0x205, write: 0xf0, unsafe: true}]}\n"
               "  - {user: bob, cpus: 1, registers: [{msr: 0x203}]}\n",
               mask);
}

static int set_up(void **state)
{
    static bool applied;

    if (!applied)
        use_mask(0xff);
    applied = true;
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        for (uint32_t msr = PLAIN; msr < FIRST_OF_THREADS + THREADS; msr++)
            plant(cpu, msr, cpu);
    }
    plant(1, CPU1_ONLY, 0);
    return 0;
}

static int open_batch(void)
{
    enter_run("--");

    int fd = open(MSR_SAFE_BATCH, O_RDWR);

    assert_true(fd >= 0);
    return fd;
}

static void assert_batch_works(int fd, uint64_t value)
{
    struct batch_operation writes[] = {WRITE(0, PLAIN, value), WRITE(1, PLAIN, value + 1)};
    struct batch_operation reads[] = {READ(0, PLAIN), READ(1, PLAIN)};

    assert_written(run(fd, writes), 1, PLAIN, value + 1);
    assert_fails(run(fd, reads), 0);
    assert_true(reads[0].value == value && reads[1].value == value + 1);
}

static void find_no_device(void)
{
    struct stat node;

    assert_fails(open(MSR_SAFE_BATCH, O_RDWR), ENOENT);
    assert_fails(access(MSR_SAFE_BATCH, F_OK), ENOENT);
    assert_fails(stat(MSR_SAFE_BATCH, &node), ENOENT);
}

static void find_no_device_under_run(void)
{
    enter_run("--");
    find_no_device();
}

static void open_in_other_ways(void)
{
    struct batch_operation reads[] = {READ(1, PLAIN)};

    assert_batch_works(open_batch(), 10);
    assert_batch_works(openat(AT_FDCWD, MSR_SAFE_BATCH, O_RDONLY), 20);
    assert_batch_works(fileno(fopen(MSR_SAFE_BATCH, "r+")), 30);
    assert_fails(ioctl(open("/dev/null", O_RDWR), BATCH_IOCTL, &(struct batch){1, 0, reads}),
                 ENOTTY);
    assert_shell("bash -c 'test -c %s -a -w %s'", MSR_SAFE_BATCH, MSR_SAFE_BATCH);
}

static void batch_as_root(void)
{
    struct batch_operation writes[] = {WRITE(0, UNLISTED, 0x1234000)};

    plant(0, UNLISTED, 0);
    assert_written(run(open_batch(), writes), 0, UNLISTED, 0x1234000);
    assert_int_equal(writes[0].mask, UINT64_MAX);
}

static void the_device_exists_under_run_for_the_granted(void **state)
{
    run_as(ALICE, find_no_device);
    run_as(MALLORY, find_no_device_under_run);
    run_unrefused(open_in_other_ways);
    run_as(0, batch_as_root);
}

static void break_a_bound(void)
{
    const int fd = open_batch();
    struct batch_operation writes[] = {WRITE(0, PLAIN, 9), WRITE(0, BOUNDED, 21)};

    assert_refused(run(fd, writes), EACCES, 0, PLAIN);
    assert_true(writes[0].error == 0 && writes[1].error == -EACCES && writes[1].mask == 0xff);
    assert_int_equal(inspect(0, BOUNDED), 0);
    assert_int_equal(lines_said("msrgate: refused to write 0x15 to *0x204*outside the bounds*"), 1);
    writes[1].value = 20;
    assert_written(run(fd, writes), 0, BOUNDED, 20);
    assert_int_equal(inspect(0, PLAIN), 9);
}

static void use_the_wrong_cpu(void)
{
    const int fd = open_batch();
    struct batch_operation writes[] = {WRITE(1, PLAIN, 9), WRITE(0, CPU1_ONLY, 0x10)};

    assert_refused(run(fd, writes), EACCES, 1, PLAIN);
    assert_true(writes[1].error == -EACCES && writes[1].mask == 77);
    assert_int_equal(inspect(0, CPU1_ONLY), 0);
    writes[1].cpu = 1;
    assert_written(run(fd, writes), 1, CPU1_ONLY, 0x10);
    assert_int_equal(writes[1].mask, 0xf0);
}

static void use_a_closed_cpu(void)
{
    const int fd = open_batch();
    struct batch_operation reads[] = {READ(1, PLAIN), READ(0, PLAIN)};

    assert_fails(run(fd, reads), EACCES);
    assert_true(reads[0].value == 77 && reads[1].value == 77 && reads[1].error == -EACCES);
    assert_int_equal(lines_said("msrgate: refused to open /dev/cpu/0/msr*"), 1);
    reads[1].cpu = 1;
    assert_fails(run(fd, reads), 0);
    assert_int_equal(reads[1].value, 9);
}

static void one_refusal_cancels_the_batch(void **state)
{
    run_as(ALICE, break_a_bound);
    run_as(ALICE, use_the_wrong_cpu);
    run_as(BOB, use_a_closed_cpu);
}

static void write_across_apply(void)
{
    const int fd = open_batch();
    struct batch_operation writes[] = {WRITE(0, PLAIN, 0x1234)};

    assert_written(run(fd, writes), 0, PLAIN, 0x34);
    reach_step(1);
    await_step(2);
    for (double end = seconds_now() + 10; writes[0].mask != 0xffff; usleep(1000)) {
        assert_true(seconds_now() < end);
        assert_fails(run(fd, writes), 0);
    }
    assert_fails(run(fd, writes), 0);
    assert_int_equal(inspect(0, PLAIN), 0x1234);
}

static void masks_follow_the_policy(void **state)
{
    pid_t writer = start_as(ALICE, write_across_apply);

    await_step(1);
    use_mask(0xffff);
    reach_step(2);
    finish(writer);
    use_mask(0xff);
}

static int shared_fd;

/* Returns NULL if all went well. Closing the copies closes the idle nodes under the other threads.
 */
static void *count_up(void *argument)
{
    const uint32_t msr = FIRST_OF_THREADS + (uint32_t)(uintptr_t)argument;

    for (uint64_t value = 2; value < 150; value++) {
        struct batch_operation mixed[] = {WRITE(0, msr, value), WRITE(1, msr, value + 1000)};
        struct batch_operation reads[] = {READ(0, msr), READ(1, msr)};
        const int fd = dup(shared_fd);

        if (run(fd, mixed) || run(shared_fd, reads) || close(fd) || reads[0].value != value ||
            reads[1].value != value + 1000)
            return &shared_fd;
    }
    return NULL;
}

static unsigned open_descriptors(void)
{
    DIR *list = opendir("/proc/self/fd");
    unsigned count = 0;

    while (readdir(list))
        count++;
    closedir(list);
    return count;
}

static void batch_from_threads(void)
{
    pthread_t threads[THREADS];
    void *failed;

    shared_fd = open_batch();

    const unsigned before = open_descriptors();

    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_up, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(threads[i], &failed), 0);
        assert_null(failed);
    }
    assert_batch_works(shared_fd, 10);
    close(shared_fd);
    assert_int_equal(open_descriptors(), before - 1);
}

static void batch_after_exec(void)
{
    assert_batch_works(INHERITED_FD, 30);
}

static void batch_across_fork(void)
{
    const int fd = open_batch();

    assert_batch_works(fd, 50);

    const unsigned before = open_descriptors();
    pid_t child = fork();

    if (child == 0) {
        assert_batch_works(fd, 20);
        dup2(fd, INHERITED_FD);
        exec_body(batch_after_exec);
    }
    finish(child);
    /* NOLINTBEGIN(clang-analyzer-*): Python's subprocess does the same */
    child = vfork();
    if (child == 0) {
        closefrom(STDERR_FILENO + 1);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
    finish(child);
    assert_batch_works(fd, 40);
    assert_int_equal(open_descriptors(), before);
}

/* The tool closes the library's descriptors, and gets their numbers for the other CPU's node. */
static void swap_the_nodes(void)
{
    const int fd = open_batch(), first = dup(fd);
    struct batch_operation reads[] = {READ(0, PLAIN), READ(1, PLAIN)};

    close(first);
    assert_batch_works(fd, 10);
    close(first);
    assert_int_equal(open_msr(1), first);
    assert_fails(run(fd, reads), 0);
    assert_true(reads[0].value == 10 && reads[1].value == 11);
    /* A batch with a write must notice even a closing that the library did not see. */
    syscall(SYS_close, first + 1);
    assert_int_equal(syscall(SYS_openat, AT_FDCWD, "/dev/cpu/0/msr", O_RDWR), first + 1);
    assert_batch_works(fd, 20);
    close(fd);
    assert_fails(fcntl(first, F_GETFD), 0);
    assert_fails(fcntl(first + 1, F_GETFD), 0);
}

static void batches_are_safe_with_threads_fork_and_dup(void **state)
{
    run_unrefused(batch_from_threads);
    run_unrefused(batch_across_fork);
    run_unrefused(swap_the_nodes);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_device_exists_under_run_for_the_granted, set_up),
        cmocka_unit_test_setup(one_refusal_cancels_the_batch, set_up),
        cmocka_unit_test_setup(masks_follow_the_policy, set_up),
        cmocka_unit_test_setup(batches_are_safe_with_threads_fork_and_dup, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}
