/* Lockdown cannot be lifted, so this program comes last in its boot. */
#include "fixture.h"

static void write_in_vain(void)
{
    int fd = open_msr(0);

    assert_refused(pwrite_msr(fd, ANY_VALUE, 1), EPERM, 0, ANY_VALUE);
    assert_refused(pwrite_msr(fd, MASKED, 0), EPERM, 0, MASKED);
    assert_refused(ioctl_msr(fd, MASKED, 0), EPERM, 0, MASKED);
    assert_int_equal(read_allowed(fd, READ_ONLY), PUBLIC);
    assert_read_refused(fd, UNLISTED, EACCES);
}

static void test_lockdown_overrides_a_running_gate(void **state)
{
    run_as(ALICE, expect_confinement);
    write_file("/sys/kernel/security/lockdown", "integrity");
    run_as(ALICE, write_in_vain);
    assert_says(1, AS(alice) "msrgate explain write 0x203 1", "the kernel is locked down");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_lockdown_overrides_a_running_gate),
    };

    return run_guest_tests(argc, argv, tests);
}
