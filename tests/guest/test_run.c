/* `msrgate run`: threads, entry points and descriptors. */
#include "under_run.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define FORBIDDEN 0xbad00000
#define RACE_SECONDS 2

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __pread_chk(int fd, void *buffer, size_t size, off_t offset, size_t room);
ssize_t __pread64_chk(int fd, void *buffer, size_t size, off_t offset, size_t room);

static int set_up(void **state)
{
    use_run_policy();
    plant(0, MASKED, 0);
    plant(1, MASKED, 0);
    return 0;
}

static void *do_nothing(void *unused)
{
    return NULL;
}

/* From here on the gate refuses this process's own masked writes. */
static void become_threaded(void)
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, do_nothing, NULL), 0);
    pthread_join(thread, NULL);
}

static void on_each_cpu(void *(*work)(void *cpu))
{
    pthread_t threads[2];

    for (uintptr_t cpu = 0; cpu < COUNT_OF(threads); cpu++)
        assert_int_equal(pthread_create(&threads[cpu], NULL, work, (void *)cpu), 0);
    for (size_t cpu = 0; cpu < COUNT_OF(threads); cpu++)
        pthread_join(threads[cpu], NULL);
}

static void write_threaded_without_run(void)
{
    become_threaded();
    assert_refused(pwrite_msr(open_msr(0), MASKED, 1), EOPNOTSUPP, 0, MASKED);
}

static void *write_many(void *argument)
{
    unsigned cpu = (uintptr_t)argument;
    int fd = open_msr(cpu);

    pin_to_cpu(cpu);
    for (uint64_t value = 1; value <= 10000; value++)
        assert_written(pwrite_msr(fd, MASKED, value), cpu, MASKED, value);
    return NULL;
}

static void write_threaded(void)
{
    enter_run("--");
    on_each_cpu(write_many);
    assert_int_equal(lines_said("*"), 0);
}

static void valid_threaded_writes_are_never_refused(void **state)
{
    run_as(ALICE, write_threaded_without_run);
    run_unrefused(write_threaded);
}

static _Atomic uint64_t contested;

static void *flip_forever(void *unused)
{
    pin_to_cpu(1);
    for (;;)
        contested ^= FORBIDDEN;
    return NULL;
}

static void race(void)
{
    enter_run("--");
    unsigned passed = 0, refused = 0, leaked = 0;
    int fd = open_msr(0);
    pthread_t flipper;

    pin_to_cpu(0);
    assert_int_equal(pthread_create(&flipper, NULL, flip_forever, NULL), 0);
    for (double end = seconds_now() + RACE_SECONDS;
         seconds_now() < end || passed < 500 || refused < 500;) {
        if (pwrite(fd, (void *)&contested, sizeof(contested), MASKED) > 0) {
            passed++;
        } else {
            assert_int_equal(errno, EACCES);
            refused++;
        }
        leaked += (inspect(0, MASKED) & FORBIDDEN) != 0;
    }
    print_message("%u passed, %u refused, %u forbidden values\n", passed, refused, leaked);
    assert_int_equal(leaked, 0);
    assert_int_equal(lines_said("*"), 1);
}

static void a_racing_thread_gets_nothing_through(void **state)
{
    run_as(ALICE, race);
}

static void use_each_entry_point(void)
{
    enter_run("--");
    uint64_t value;
    const struct iovec part = {&value, sizeof(value)};
    int fd = open_msr(1);

    become_threaded();
    assert_int_equal(lseek(fd, MASKED, SEEK_SET), MASKED);
#define CHECK_WRITE(call)                    \
    value = FORBIDDEN;                       \
    assert_refused(call, EACCES, 1, MASKED); \
    value = __LINE__;                        \
    errno = EDOM;                            \
    assert_int_equal(call, sizeof(value));   \
    assert_int_equal(errno, errno_after);    \
    assert_int_equal(inspect(1, MASKED), __LINE__)
    int errno_after = EDOM;
    CHECK_WRITE(write(fd, &value, 8));
    CHECK_WRITE(pwrite(fd, &value, 8, MASKED));
    CHECK_WRITE(pwrite64(fd, &value, 8, MASKED));
    errno_after = EOPNOTSUPP;
    CHECK_WRITE(writev(fd, &part, 1));
    CHECK_WRITE(pwritev(fd, &part, 1, MASKED));
    CHECK_WRITE(pwritev64(fd, &part, 1, MASKED));
    CHECK_WRITE(pwritev2(fd, &part, 1, -1, 0));
    CHECK_WRITE(pwritev64v2(fd, &part, 1, MASKED, 0));
    assert_int_equal(lseek(fd, 0, SEEK_CUR), MASKED);
}

static void read_by_each_entry_point(void)
{
    enter_run("--");
    uint64_t value;
    const struct iovec part = {&value, sizeof(value)};
    int fd = open_msr(1);
    unsigned refusals = 0;
    off_t msr;

#define CHECK_READ(call)                            \
    value = 0;                                      \
    lseek(fd, msr = 0x7000 + refusals++, SEEK_SET); \
    assert_fails(call, EACCES);                     \
    assert_int_equal(value, 0);                     \
    assert_int_equal(lines_said("*"), refusals);    \
    lseek(fd, msr = READ_ONLY, SEEK_SET);           \
    assert_int_equal(call, sizeof(value));          \
    assert_int_equal(value, 0x123000)
    CHECK_READ(read(fd, &value, 8));
    CHECK_READ(__read_chk(fd, &value, 8, 8));
    CHECK_READ(pread(fd, &value, 8, msr));
    CHECK_READ(pread64(fd, &value, 8, msr));
    CHECK_READ(__pread_chk(fd, &value, 8, msr, 8));
    CHECK_READ(__pread64_chk(fd, &value, 8, msr, 8));
    CHECK_READ(readv(fd, &part, 1));
    CHECK_READ(preadv(fd, &part, 1, msr));
    CHECK_READ(preadv64(fd, &part, 1, msr));
    CHECK_READ(preadv2(fd, &part, 1, -1, 0));
    CHECK_READ(preadv64v2(fd, &part, 1, msr, 0));
}

static void every_entry_point_is_served(void **state)
{
    plant(1, READ_ONLY, 0x123000);
    run_as(ALICE, use_each_entry_point);
    run_as(ALICE, read_by_each_entry_point);
}

static void write_oddly(void)
{
    enter_run("--");
    const uint64_t values[] = {1, 2, FORBIDDEN, 4};
    const off_t too_wide = 1L << 32 | MASKED;
    int fd = open_msr(0);

    become_threaded();
    assert_int_equal(pwrite(fd, values, 16, MASKED), 16);
    assert_int_equal(inspect(0, MASKED), 2);
    assert_int_equal(pwrite(fd, values + 1, 24, MASKED), 8);
    assert_int_equal(inspect(0, MASKED), 2);
    assert_refused(pwrite(fd, values, 4, MASKED), EINVAL, 0, MASKED);
    assert_refused(pwrite(fd, values, 12, MASKED), EINVAL, 0, MASKED);
    assert_refused(pwritev(fd, &(struct iovec){(void *)values, 4}, 1, MASKED), EINVAL, 0, MASKED);
    assert_refused(pwrite(fd, values, 8, too_wide), EACCES, 0, MASKED);
    assert_int_equal(lines_said("*write 0x1 to 0x10000020e*32 bits"), 1);
    assert_int_equal(pwritev(fd, &(struct iovec){(void *)values, 8}, 1, too_wide), -1);
    lseek(fd, MASKED, SEEK_SET);
    assert_refused(pwrite(fd, values, 8, -1), EINVAL, 0, MASKED);
    assert_refused(pwrite_msr(open("/dev/cpu/0/msr", O_RDONLY), MASKED, 5), EBADF, 0, MASKED);
    assert_int_equal(inspect(0, MASKED), 2);
}

static void odd_writes_fare_as_in_the_driver(void **state)
{
    run_as(ALICE, write_oddly);
}

#define INHERITED_FD 50

static void write_inherited(void)
{
    become_threaded();
    assert_written(pwrite_msr(INHERITED_FD, MASKED, 6), 1, MASKED, 6);
}

static void juggle_descriptors(void)
{
    if (fcntl(INHERITED_FD, F_GETFD) < 0)
        dup2(open_msr(1), INHERITED_FD);
    enter_run("--");
    int fd = open_msr(0), file = memfd_create("file", 0), status;
    uint64_t value = 0;

    become_threaded();
    assert_written(pwrite_msr(INHERITED_FD, MASKED, 1), 1, MASKED, 1);
    assert_written(pwrite_msr(fd, MASKED, 1), 0, MASKED, 1);
    assert_written(pwrite_msr(dup(fd), MASKED, 2), 0, MASKED, 2);
    assert_written(pwrite_msr(fcntl(fd, F_DUPFD, 900), MASKED, 3), 0, MASKED, 3);

    /* The number changes hands where the library cannot see it. */
    assert_int_equal(syscall(SYS_dup2, file, fd), fd);
    assert_fails(pwrite_msr(fd, MASKED, 4), 0);
    assert_fails(pread_msr(file, MASKED, &value), 0);
    assert_int_equal(value, 4);
    assert_int_equal(inspect(0, MASKED), 3);
    assert_int_equal(dup2(INHERITED_FD, fd), fd);
    assert_written(pwrite_msr(fd, MASKED, 5), 1, MASKED, 5);

    if (fork() == 0)
        exec_body(write_inherited);
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
    assert_fails(wait(NULL), ECHILD);
}

/* The library takes the device for the file, until the gate has refused one plain write. */
static void turn_a_file_into_the_device_unseen(void)
{
    enter_run("--");
    const int fd = memfd_create("file", 0);

    become_threaded();
    assert_fails(pwrite_msr(fd, MASKED, 4), 0);
    assert_int_equal(syscall(SYS_dup2, open_msr(1), fd), fd);
    assert_written(pwrite_msr(fd, MASKED, 7), 1, MASKED, 7);
    assert_written(pwrite_msr(fd, MASKED, 8), 1, MASKED, 8);
}

static void descriptors_may_be_duplicated_inherited_and_reused(void **state)
{
    run_unrefused(juggle_descriptors);
    assert_int_equal(refusals_during(turn_a_file_into_the_device_unseen), 1);
}

static void use_other_files(void)
{
    enter_run("--");
    int counter = eventfd(0, 0), sealed = memfd_create("sealed", MFD_ALLOW_SEALING);
    uint64_t value = 7;

    errno = EDOM;
    assert_int_equal(write(counter, &value, 8), 8);
    assert_int_equal(write(counter, &value, 8), 8);
    assert_int_equal(read(counter, &value, 8), 8);
    assert_int_equal(errno, EDOM);
    assert_int_equal(value, 14);
    assert_int_equal(fcntl(counter, F_GETSIG), 0);
    assert_fails(pwrite_msr(counter, MASKED, 1), ESPIPE);
    assert_fails(pwrite_msr(999, MASKED, 1), EBADF);
    assert_fails(pwrite_msr(open("/dev/full", O_WRONLY), MASKED, 1), ENOSPC);
    assert_fails(fcntl(sealed, F_ADD_SEALS, F_SEAL_WRITE), 0);
    assert_fails(pwrite_msr(sealed, MASKED, 1), EPERM);
    assert_fails(open("/msr", O_CREAT | O_WRONLY, 0600), EACCES);
    assert_int_equal(fcntl(open("/tmp/msr_safe", O_CREAT | O_WRONLY, 0640), F_GETSIG), 0);
    assert_string_equal(shell_output("stat -c %%a /tmp/msr_safe"), "640\n");
    assert_int_equal(geteuid(), ALICE);
    assert_int_equal(lines_said("*"), 0);
}

static void die_at_any_ioctl(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT_OF(filter), filter};

    assert_fails(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_fails(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void reuse_the_devices_numbers(void)
{
    enter_run("--");
    int file = memfd_create("file", 0), device = open_msr(0);

    for (int fd = 900; fd < 906; fd++)
        assert_fails(pwrite_msr(dup2(device, fd), MASKED, 1), 0);
    close(900);
    fclose(fdopen(901, "r"));
    dup2(file, 902);
    dup3(file, 903, 0);
    close_range(904, 904, 0);
    closefrom(905);
    die_at_any_ioctl();
    for (int fd = 900; fd < 906; fd++)
        assert_fails(pwrite_msr(syscall(SYS_dup2, file, fd), MASKED, 2), 0);
    assert_int_equal(inspect(0, MASKED), 1);
}

static void other_files_are_left_alone(void **state)
{
    run_unrefused(reuse_the_devices_numbers);
    run_unrefused(use_other_files);
}

static int interrupted_fd;
static volatile sig_atomic_t handled, mishandled;

static void write_in_handler(int signal)
{
    int saved_errno = errno;
    uint64_t valid = 1, forbidden = FORBIDDEN + handled++;

    mishandled += pwrite(interrupted_fd, &valid, 8, MASKED) != 8;
    mishandled += pwrite(interrupted_fd, &forbidden, 8, MASKED) != -1 || errno != EACCES;
    errno = saved_errno;
}

static void write_between_signals(void)
{
    enter_run("--");
    interrupted_fd = open_msr(0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_in_handler}, NULL);
    for (uint64_t value = 0; handled < 20; value++) {
        if (value % 8 == 0)
            ualarm(1000, 0);
        assert_fails(pwrite_msr(interrupted_fd, MASKED, FORBIDDEN | (value & 0xfff)), EACCES);
        free(malloc(4096));
        assert_fails(pwrite_msr(interrupted_fd, MASKED, 2), 0);
    }
    assert_int_equal(mishandled, 0);
    assert_int_equal(lines_said("*"), 1);
}

static void signal_handlers_may_write(void **state)
{
    run_as(ALICE, write_between_signals);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(valid_threaded_writes_are_never_refused, set_up),
        cmocka_unit_test_setup(a_racing_thread_gets_nothing_through, set_up),
        cmocka_unit_test_setup(every_entry_point_is_served, set_up),
        cmocka_unit_test_setup(odd_writes_fare_as_in_the_driver, set_up),
        cmocka_unit_test_setup(descriptors_may_be_duplicated_inherited_and_reused, set_up),
        cmocka_unit_test_setup(other_files_are_left_alone, set_up),
        cmocka_unit_test_setup(signal_handlers_may_write, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}
