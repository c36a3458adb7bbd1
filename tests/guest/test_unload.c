/* A descriptor outlives the gate, and would then reach every register. */
#include "fixture.h"
#include "parcel.h"

#include <liburing.h>
#include <string.h>

/* Root answers each odd step with one `unload`, which must fail. */
static void ask_for_unload(int step)
{
    reach_step(step);
    await_step(step + 1);
}

static void assert_unload_refused(int step)
{
    await_step(step);
    assert_int_equal(shell("msrgate unload 2>/tmp/errors"), 1);
    reach_step(step + 1);
}

static void refuse_unload_for(void (*body)(void))
{
    pid_t holder = start_as(ALICE, body);

    assert_unload_refused(1);
    finish(holder);
    assert_shell("grep -q alice /tmp/errors");
}

static void hold(void)
{
    int fd = open_msr(0);

    *(pid_t *)shared = getpid();
    ask_for_unload(1);
    assert_confined(fd);
    expect_confinement();
}

static void test_unload_refuses_and_names_the_holder(void **state)
{
    refuse_unload_for(hold);
    assert_shell("grep -qw %d /tmp/errors", *(pid_t *)shared);
}

static void park_in_socket(void)
{
    const int socket = park_descriptor(open_msr(0));

    ask_for_unload(1);
    assert_confined(fetch_descriptor(socket));
}

static void test_a_descriptor_parked_in_a_socket_counts(void **state)
{
    refuse_unload_for(park_in_socket);
}

static void park_in_ring(void)
{
    struct io_uring ring;
    int fd = open_msr(0);

    assert_int_equal(io_uring_queue_init(2, &ring, 0), 0);
    assert_int_equal(io_uring_register_files(&ring, &fd, 1), 0);
    close(fd);
    ask_for_unload(1);
    assert_int_equal(io_uring_unregister_files(&ring), 0);
}

static void test_a_descriptor_parked_in_a_ring_counts(void **state)
{
    refuse_unload_for(park_in_ring);
}

static void hold_through_force(void)
{
    int fd = open_msr(0);

    assert_confined(fd);
    ask_for_unload(1);
    assert_read_refused(fd, READ_ONLY, EACCES);
    assert_read_refused(fd, UNLISTED, EACCES);
    assert_refused(pwrite_msr(fd, ANY_VALUE, 1), EACCES, 0, ANY_VALUE);
    assert_refused(ioctl_msr(fd, MASKED, 0), EACCES, 0, MASKED);
    expect_no_entry();
}

static void test_force_leaves_descriptors_with_nothing(void **state)
{
    pid_t holder = start_as(ALICE, hold_through_force);
    int fd = open_msr(0);

    await_step(1);
    assert_shell("msrgate unload --force 2>/dev/null && msrgate status | grep -q closed");
    reach_step(2);
    finish(holder);
    finish(start_with_rawio(ALICE, expect_no_entry));
    assert_unconfined(fd);
    /* Root's descriptor does not hold the gate. */
    assert_shell("msrgate unload");
    close(fd);
    assert_no_gate();
}

/* Opens as fast as it can once `unload` has begun to act, and keeps what it gets. */
static void open_at_the_last_moment(void)
{
    struct stat node = {.st_mode = 0660};
    int fd = -1;

    pin_to_cpu(1);
    assert_fails(close(open(OPEN_NODE, O_RDWR)), 0);
    reach_step(1);
    while (node.st_mode & 0060)
        assert_fails(stat("/dev/cpu/0/msr", &node), 0);
    while (fd < 0 && !*(volatile bool *)shared)
        fd = open(OPEN_NODE, O_RDWR);
    assert_fails(fd, EPERM);
}

static void test_no_open_slips_in_behind_the_count(void **state)
{
    pid_t opener = start_as(ALICE, open_at_the_last_moment);

    await_step(1);
    assert_shell("taskset 1 msrgate unload");
    assert_no_gate();
    *(bool *)shared = true;
    finish(opener);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_unload_refuses_and_names_the_holder),
        root_test(test_a_descriptor_parked_in_a_socket_counts),
        root_test(test_a_descriptor_parked_in_a_ring_counts),
        root_test(test_force_leaves_descriptors_with_nothing),
        root_test(test_no_open_slips_in_behind_the_count),
    };

    return run_guest_tests(argc, argv, tests);
}
