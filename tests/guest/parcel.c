#include "parcel.h"

#include "harness.h"

#include <string.h>
#include <sys/socket.h>

union parcel {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

int park_descriptor(int fd)
{
    union parcel parcel = {{CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr message = {.msg_control = &parcel, .msg_controllen = sizeof(parcel)};
    int ends[2];

    memcpy(CMSG_DATA(&parcel.header), &fd, sizeof(fd));
    assert_fails(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends), 0);
    assert_fails(sendmsg(ends[0], &message, 0), 0);
    close(ends[0]);
    close(fd);
    return ends[1];
}

int fetch_descriptor(int socket)
{
    union parcel parcel = {0};
    int fd;
    struct msghdr message = {.msg_control = &parcel, .msg_controllen = sizeof(parcel)};

    assert_fails(recvmsg(socket, &message, MSG_CMSG_CLOEXEC), 0);
    close(socket);
    memcpy(&fd, CMSG_DATA(&parcel.header), sizeof(fd));
    return fd;
}
