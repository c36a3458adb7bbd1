/* One user cannot fill the tables of processes and of ioctls. test_identity has the descriptors. */
#include "crowd.h"
#include "fixture.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

/* Half of each table, with up to 256 CPUs. */
#define HALF_OF_PROCESSES 2048
#define HALF_OF_IOCTLS 1024
#define SUBORDINATE_UID 200000

static void expect_service(void)
{
    int fd = open_msr(0);

    plant(0, MASKED, 0);
    assert_written(pwrite_msr(fd, MASKED, GOOD), 0, MASKED, GOOD);
    assert_written(ioctl_msr(fd, MASKED, 0), 0, MASKED, 0);
}

/* The kernel frees a task some time after its end. */
static void await_fewer_than(const char *table, uint64_t count)
{
    for (int tries = 0; used_of(table) >= count; tries++)
        assert_in_range(tries, 0, 200);
}

static void expect_need_of_run(void)
{
    int fd = open_msr(0);

    plant(0, MASKED, 0);
    assert_refused(pwrite_msr(fd, MASKED, GOOD), EOPNOTSUPP, 0, MASKED);
    assert_written(ioctl_msr(fd, MASKED, GOOD), 0, MASKED, GOOD);
}

/* A process that has ended keeps its record until it is waited for. */
static void hoard_processes(void)
{
    char *const arguments[] = {"/src/bin/nothing", NULL};
    pid_t child;

    for (int i = 0; i < HALF_OF_PROCESSES + 100; i++)
        assert_int_equal(posix_spawn(&child, arguments[0], NULL, NULL, arguments, NULL), 0);
    reach_step(1);
    await_step(2);
    while (wait(NULL) > 0)
        continue;
}

static void test_one_user_gets_a_share_of_the_processes(void **state)
{
    pid_t hog = start_as(ALICE, hoard_processes);

    await_step(1);
    run_as(ALICE, expect_need_of_run);
    run_as(BOB, expect_service);
    assert_in_range(used_of("processes"), HALF_OF_PROCESSES - 50, HALF_OF_PROCESSES + 50);
    reach_step(2);
    finish(hog);
    await_fewer_than("processes", HALF_OF_PROCESSES / 2);
    run_as(ALICE, expect_service);
}

static int device, thread_errno;
static sem_t has_written;

static void *write_and_stay(void *unused)
{
    thread_errno = ioctl_msr(device, MASKED, GOOD) ? errno : 0;
    sem_post(&has_written);
    pause();
    return NULL;
}

static void hoard_ioctls(void)
{
    pthread_attr_t small;
    pthread_t thread;
    int threads = 0;

    device = open_msr(0);
    sem_init(&has_written, 0, 0);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    for (; !thread_errno; threads++) {
        plant(0, MASKED, 0);
        assert_int_equal(pthread_create(&thread, &small, write_and_stay, NULL), 0);
        sem_wait(&has_written);
    }
    assert_int_equal(thread_errno, ENOMEM);
    assert_int_equal(inspect(0, MASKED), 0);
    assert_in_range(threads, HALF_OF_IOCTLS - 50, HALF_OF_IOCTLS + 1);
    reach_step(1);
    await_step(4);
}

static void write_as_a_subordinate_uid(void)
{
    int fd = open_msr(0);

    assert_fails(unshare(CLONE_NEWUSER), 0);
    reach_step(2);
    await_step(3);
    assert_fails(setuid(1), 0);
    assert_refused(ioctl_msr(fd, MASKED, GOOD), ENOMEM, 0, MASKED);
    assert_written(pwrite_msr(fd, MASKED, GOOD), 0, MASKED, GOOD);
}

static void test_one_user_gets_a_share_of_the_ioctls(void **state)
{
    pid_t hog = start_as(ALICE, hoard_ioctls);

    await_step(1);
    run_as(BOB, expect_service);
    pid_t contained = start_as(ALICE, write_as_a_subordinate_uid);
    await_step(2);
    assert_shell("echo 1 %d 1 >/proc/%d/uid_map", SUBORDINATE_UID, contained);
    reach_step(3);
    finish(contained);
    reach_step(4);
    finish(hog);
    await_fewer_than("ioctls", HALF_OF_IOCTLS / 2);
    run_as(ALICE, expect_service);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_one_user_gets_a_share_of_the_processes),
        root_test(test_one_user_gets_a_share_of_the_ioctls),
    };

    return run_guest_tests(argc, argv, tests);
}
