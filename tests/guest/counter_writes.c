#include "counter_writes.h"

#include "harness.h"
#include "ioctl_trace.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The registers that hold a count, which rises while its counter runs. */
static bool is_count(uint32_t msr)
{
    return (msr >= 0xc1 && msr <= 0xc8) || (msr >= 0x4c1 && msr <= 0x4c8) ||
           (msr >= 0x309 && msr <= 0x30c) || (msr >= 0xc0010004 && msr <= 0xc0010007) ||
           (msr >= 0xc0010201 && msr <= 0xc001020b && msr % 2);
}

/* A write to one of these clears overflow flags, and is not stored. */
static bool is_command(uint32_t msr)
{
    return msr == 0x390 || msr == 0xc0000302;
}

void assert_outcome(int node, uint32_t msr, uint64_t value, int error)
{
    struct stat device;

    assert_fails(fstat(node, &device), 0);
    /* The trace also shows a write that would have left the register as it was. */
    trace_ioctls();
    uint64_t before = inspect(minor(device.st_rdev), msr);

    assert_fails(ioctl_msr(node, msr, value), error);
    uint64_t after = inspect(minor(device.st_rdev), msr);

    assert_int_equal(traced_ioctls(msr, value), !error);
    if (error && is_count(msr))
        assert_true(after >= before);
    else if (!is_command(msr))
        assert_int_equal(after, error ? before : value);
}
