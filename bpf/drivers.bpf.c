/* Marks the processes that get hold of an unknown driver. drivers.h says why. */
#include "bpf/drivers.h"

SEC("lsm/file_receive")
int BPF_PROG(note_received, struct file *file)
{
    note_hazard(address_of(file), UNKNOWN_DRIVER);
    return 0;
}

SEC("lsm/socket_post_create")
int BPF_PROG(note_socket, struct socket *socket, int family, int type, int protocol, int for_kernel)
{
    (void)family;
    (void)type;
    (void)protocol;
    if (!for_kernel && !is_harmless_socket(socket))
        mark_own_mm(MM_DRIVER);
    return 0;
}
