#include "trust.h"

int own_device(void)
{
    static int fd;

    return fd ? fd : (fd = open_msr(0));
}

void assert_trusted_at(uint64_t *buffer)
{
    plant(0, MASKED, 0);
    *buffer = BAD;
    assert_refused(pwrite(own_device(), buffer, 8, MASKED), EACCES, 0, MASKED);
    *buffer = GOOD;
    assert_written(pwrite(own_device(), buffer, 8, MASKED), 0, MASKED, GOOD);
}

void assert_distrusted_at(uint64_t *buffer)
{
    reset_registers();
    *buffer = GOOD;
    assert_refused(pwrite(own_device(), buffer, 8, MASKED), EOPNOTSUPP, 0, MASKED);
    lseek(own_device(), MASKED, SEEK_SET);
    assert_refused(write(own_device(), buffer, 8), EOPNOTSUPP, 0, MASKED);
    assert_written(ioctl_msr(own_device(), MASKED, GOOD), 0, MASKED, GOOD);
    assert_written(pwrite(own_device(), buffer, 8, ANY_VALUE), 0, ANY_VALUE, GOOD);
}

void assert_trusted(void)
{
    assert_trusted_at(&(uint64_t){0});
}

void assert_distrusted(void)
{
    assert_distrusted_at(&(uint64_t){0});
}
