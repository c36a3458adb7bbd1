#include "vmci.h"

#include "harness.h"

#include <sys/ioctl.h>

/* The kernel exports no header for these. */
#define INIT_CONTEXT _IO(7, 0xa0)
#define SET_VERSION _IO(7, 0xa7)
#define SEND_DATAGRAM _IO(7, 0xab)
#define RECEIVE_DATAGRAM _IO(7, 0xac)
#define SET_NOTIFY _IO(7, 0xcb)
#define VERSION_11 (11 << 16)
#define FIRST_FREE_CONTEXT 100

static uint32_t context;

int vmci_lend_flag(volatile char *flag)
{
    struct {
        uint32_t context, flags;
    } start = {FIRST_FREE_CONTEXT};
    struct {
        volatile char *flag;
        int32_t result;
    } notify = {flag};
    int fd = open("/dev/vmci", O_RDWR);

    assert_fails(ioctl(fd, SET_VERSION, &(int){VERSION_11}), 0);
    assert_fails(ioctl(fd, INIT_CONTEXT, &start), 0);
    context = start.context;
    assert_fails(ioctl(fd, SET_NOTIFY, &notify), 0);
    assert_int_equal(notify.result, 0);
    return fd;
}

/* The flag says whether a datagram is waiting, and a context can send one to itself. */
void vmci_set_flag(int fd, bool value)
{
    struct {
        uint32_t to, to_resource, from, from_resource;
        uint64_t payload_size;
    } datagram = {.to = context, .from = context};
    struct {
        void *datagram;
        uint32_t size;
        int32_t result;
    } transfer = {&datagram, sizeof(datagram)};

    assert_fails(ioctl(fd, value ? SEND_DATAGRAM : RECEIVE_DATAGRAM, &transfer), 0);
    assert_true(transfer.result >= 0);
}
