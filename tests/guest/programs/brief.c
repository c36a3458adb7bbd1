/* One of the soak's processes: it uses the device once and leaves the closing to exit. Linked
 * statically, because ten thousand of them must start under emulation. */
#include "util/msr.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
    uint64_t value = 0x2000;
    int fd = msr_open(1, O_RDWR);

    return pwrite(fd, &value, sizeof(value), 0x20e) < 0 || msr_read(fd, 0x20e, &value) ||
           msr_write(fd, 0x20e, 1) != -EACCES;
}
