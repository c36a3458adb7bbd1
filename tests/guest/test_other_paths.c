/* The ways to the driver that the gate cannot check: refused to users, and open to root. */
#include "fixture.h"

#include <asm/msr.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static int open_used(void)
{
    int fd = open_msr(0);

    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
    return fd;
}

static void test_vectored_calls_are_refused(void)
{
    uint64_t value = GOOD;
    const struct iovec vector = {&value, sizeof(value)};
    int fd = open_used();

    assert_fails(preadv(fd, &vector, 1, READ_ONLY), EOPNOTSUPP);
    assert_refused(pwritev(fd, &vector, 1, ANY_VALUE), EOPNOTSUPP, 0, ANY_VALUE);
    lseek(fd, UNLISTED, SEEK_SET);
    assert_fails(preadv2(fd, &vector, 1, -1, 0), EOPNOTSUPP);
    assert_refused(pwritev2(fd, &vector, 1, -1, 0), EOPNOTSUPP, 0, UNLISTED);
    assert_fails(syscall(SYS_readv, fd, &vector, 1, READ_ONLY), EOPNOTSUPP);
    assert_refused(syscall(SYS_writev, fd, &vector, 1, ANY_VALUE), EOPNOTSUPP, 0, UNLISTED);
    assert_int_equal(value, GOOD);
    assert_confined(fd);
}

static void test_the_reading_ioctl_is_refused(void)
{
    uint32_t registers[8] = {0, UNLISTED};
    int fd = open_used();

    assert_fails(ioctl(fd, X86_IOC_RDMSR_REGS, registers), EOPNOTSUPP);
    assert_fails(syscall(SYS_ioctl, fd, 1UL << 32 | X86_IOC_RDMSR_REGS, registers), EOPNOTSUPP);
    registers[1] = READ_ONLY;
    assert_fails(ioctl(fd, X86_IOC_RDMSR_REGS, registers), EOPNOTSUPP);
    assert_int_equal(registers[0], 0);
    assert_fails(ioctl(fd, FIOCLEX), 0);
    assert_confined(fd);
}

static void test_32_bit_transfers_are_refused(void)
{
    uint64_t *value = map_page(MAP_PRIVATE | MAP_32BIT);
    int fd = open_used();

    *value = GOOD;
    assert_fails(call_32(I386_PREAD, fd, (long)value, 8, UNLISTED), EOPNOTSUPP);
    assert_refused(call_32(I386_PWRITE, fd, (long)value, 8, UNLISTED), EOPNOTSUPP, 0, UNLISTED);
    lseek(fd, UNLISTED, SEEK_SET);
    assert_fails(call_32(I386_READ, fd, (long)value, 8, 0), EOPNOTSUPP);
    assert_refused(call_32(I386_WRITE, fd, (long)value, 8, 0), EOPNOTSUPP, 0, UNLISTED);
    assert_int_equal(*value, GOOD);
    assert_confined(fd);
}

static void test_32_bit_ioctls_are_refused(void)
{
    uint32_t *registers = map_page(MAP_PRIVATE | MAP_32BIT);
    int fd = open_used();

    registers[1] = UNLISTED;
    assert_refused(call_32(I386_IOCTL, fd, X86_IOC_WRMSR_REGS, (long)registers, 0), EOPNOTSUPP, 0,
                   UNLISTED);
    assert_fails(call_32(I386_IOCTL, fd, X86_IOC_RDMSR_REGS, (long)registers, 0), EOPNOTSUPP);
    assert_int_equal(registers[0], 0);
    assert_confined(fd);
}

/* The kernel dispatches on the lower half of the number, but saves all of it. */
static void test_a_disguised_call_number_is_refused(void)
{
    uint32_t registers[8] = {0, UNLISTED};
    uint64_t value = 0;
    int fd = open_used();

    assert_refused(syscall(1L << 32 | SYS_ioctl, fd, X86_IOC_WRMSR_REGS, registers), EOPNOTSUPP, 0,
                   UNLISTED);
    assert_fails(syscall(1L << 32 | SYS_pread64, fd, &value, 8, UNLISTED), EOPNOTSUPP);
    assert_confined(fd);
}

/* The driver supports none of these, so which check answers first depends on the kernel. */
static void assert_unsupported(long result)
{
    assert_int_equal(result, -1);
    assert_true(errno == EOPNOTSUPP || errno == EINVAL || errno == ENODEV);
}

static void test_splice_mmap_and_aio_reach_nothing(void)
{
    uint64_t value = GOOD;
    off_t offset = UNLISTED;
    aio_context_t context = 0;
    int fd = open_used(), ends[2];
    struct iocb request = {
        .aio_fildes = fd, .aio_buf = (uintptr_t)&value, .aio_nbytes = 8, .aio_offset = UNLISTED};
    struct iocb *requests[] = {&request};

    assert_fails(pipe(ends), 0);
    assert_unsupported(splice(fd, &offset, ends[1], NULL, 8, 0));
    assert_unsupported(sendfile(ends[1], fd, &offset, 8));
    assert_int_equal(write(ends[1], &value, 8), 8);
    assert_unsupported(splice(ends[0], NULL, fd, &offset, 8, 0));
    assert_unsupported((long)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
    assert_fails(syscall(SYS_io_setup, 1, &context), 0);
    assert_unsupported(syscall(SYS_io_submit, context, 1, requests));
    request.aio_lio_opcode = IOCB_CMD_PWRITE;
    assert_unsupported(syscall(SYS_io_submit, context, 1, requests));
    assert_int_equal(value, GOOD);
    assert_int_equal(inspect(0, UNLISTED), SECRET);
    assert_confined(fd);
}

static int ring_transfer(unsigned ring_flags, int operation, int fd, uint32_t msr, uint64_t *value)
{
    struct io_uring ring;
    struct io_uring_cqe *completion;

    assert_int_equal(io_uring_queue_init(2, &ring, ring_flags), 0);
    io_uring_prep_rw(operation, io_uring_get_sqe(&ring), fd, value, 8, msr);
    io_uring_submit(&ring);
    assert_int_equal(io_uring_wait_cqe(&ring, &completion), 0);

    int result = completion->res;
    io_uring_queue_exit(&ring);
    errno = -result;
    return result < 0 ? -1 : 0;
}

static void test_io_uring_is_refused(void)
{
    const unsigned kinds[] = {0, IORING_SETUP_SQPOLL};
    uint64_t value = GOOD;
    int fd = open_used();

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_fails(ring_transfer(kinds[i], IORING_OP_READ, fd, READ_ONLY, &value), EOPNOTSUPP);
        assert_refused(ring_transfer(kinds[i], IORING_OP_WRITE, fd, ANY_VALUE, &value), EOPNOTSUPP,
                       0, ANY_VALUE);
    }
    assert_fails(pread_msr(fd, READ_ONLY, &value), EOPNOTSUPP);
    assert_int_equal(value, GOOD);
    assert_written(ioctl_msr(fd, MASKED, GOOD), 0, MASKED, GOOD);
}

/* A timer starts the ring's read of UNLISTED while this task is most likely in an allowed pread.
 * Task work runs under that call's saved registers, and a new worker starts with a copy of them. */
static void read_under_cover(int fd, unsigned flags)
{
    struct __kernel_timespec delay = {.tv_nsec = 3000000};
    struct io_uring ring;
    struct io_uring_cqe *completions[2];
    uint64_t value = 0, ignored;

    assert_int_equal(io_uring_queue_init(2, &ring, 0), 0);
    struct io_uring_sqe *request = io_uring_get_sqe(&ring);
    io_uring_prep_timeout(request, &delay, 0, 0);
    request->flags = IOSQE_IO_HARDLINK;
    request = io_uring_get_sqe(&ring);
    io_uring_prep_read(request, fd, &value, 8, UNLISTED);
    request->flags = flags;
    assert_int_equal(io_uring_submit(&ring), 2);
    while (io_uring_cq_ready(&ring) < 2)
        pread_msr(fd, READ_ONLY, &ignored);
    assert_int_equal(io_uring_peek_batch_cqe(&ring, completions, 2), 2);
    assert_int_equal(value, 0);
    assert_int_equal(completions[1]->res, -EOPNOTSUPP);
}

static void repeat_under_cover(int fd, unsigned flags)
{
    for (int round = 0; round < 12; round++) {
        pid_t child = fork();

        if (child == 0) {
            read_under_cover(fd, flags);
            _exit(0);
        }
        finish(child);
    }
    assert_confined(fd);
}

static void test_io_uring_task_work_cannot_pose_as_pread(void)
{
    repeat_under_cover(open("/dev/cpu/0/msr", O_RDWR | O_NONBLOCK), 0);
}

static void test_an_io_uring_worker_cannot_pose_as_pread(void)
{
    repeat_under_cover(open_used(), IOSQE_ASYNC);
}

static void use_every_path(void)
{
    uint64_t *values = map_page(MAP_SHARED | MAP_32BIT);
    uint32_t *registers = (uint32_t *)&values[2];
    const struct iovec vector = {values, 8};
    int fd = open_msr(0);

    assert_unconfined(fd);
    assert_fails(preadv(fd, &vector, 1, UNLISTED), 0);
    assert_written(pwritev(fd, &vector, 1, MASKED), 0, MASKED, SECRET);
    values[1] = BAD;
    assert_written(pwrite(fd, values, 16, 1LL << 32 | MASKED), 0, MASKED, BAD);
    assert_written(call_32(I386_PWRITE, fd, (long)values, 8, MASKED), 0, MASKED, SECRET);
    registers[1] = READ_ONLY;
    registers[7] = 1;
    assert_fails(ioctl(fd, X86_IOC_RDMSR_REGS, registers), 0);
    registers[1] = MASKED;
    assert_written(call_32(I386_IOCTL, fd, X86_IOC_WRMSR_REGS, (long)registers, 0), 0, MASKED,
                   PUBLIC);
    assert_written(ring_transfer(0, IORING_OP_WRITE, fd, MASKED, values), 0, MASKED, SECRET);
    assert_unconfined(fd);
}

static void test_root_keeps_every_path(void **state)
{
    run_as(0, use_every_path);
}

static void test_an_exempt_service_keeps_every_path(void **state)
{
    finish(start_with_rawio(BOB, use_every_path));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        alice_test(test_vectored_calls_are_refused),
        alice_test(test_the_reading_ioctl_is_refused),
        alice_test(test_32_bit_transfers_are_refused),
        alice_test(test_32_bit_ioctls_are_refused),
        alice_test(test_a_disguised_call_number_is_refused),
        alice_test(test_splice_mmap_and_aio_reach_nothing),
        alice_test(test_io_uring_is_refused),
        alice_test(test_io_uring_task_work_cannot_pose_as_pread),
        alice_test(test_an_io_uring_worker_cannot_pose_as_pread),
        root_test(test_root_keeps_every_path),
        root_test(test_an_exempt_service_keeps_every_path),
    };

    return run_guest_tests(argc, argv, tests);
}
