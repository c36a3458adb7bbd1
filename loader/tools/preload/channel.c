/* Calls go through syscall() where libc's wrapper is a cancellation point, because a cancelled
 * thread would leak the socket. No descriptor is kept between requests, because the tool might
 * close it or count it. */
#include "tools/preload/channel.h"

#include "tools/preload/raw.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define REMEMBERED_REQUESTS 1024

static struct sockaddr_un companion = {.sun_family = AF_UNIX};
static _Atomic socklen_t companion_size; /* 0: there is none, or it has gone */
static bool merges_all;

__attribute__((constructor)) static void read_environment(void)
{
    const char *name = getenv(SOCKET_VARIABLE);
    size_t length = name ? strlen(name) : 0;

    merges_all = getenv(MERGE_VARIABLE) != NULL;
    if (length == 0 || length >= sizeof(companion.sun_path))
        return;
    memcpy(companion.sun_path + 1, name, length);
    companion_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

bool channel_merges_all(void)
{
    return merges_all;
}

static bool connect_to_companion(int link)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (TEMP_FAILURE_RETRY(syscall(SYS_connect, link, &companion, companion_size))) {
        if (errno == ECONNREFUSED)
            companion_size = 0;
        return false;
    }
    /* Check who is listening: once the companion has exited, anybody can bind its socket's name. */
    if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
        peer.uid != raw_syscall(SYS_getuid, 0, 0, 0, 0))
        companion_size = 0;
    return companion_size != 0;
}

/* Returns the descriptor that came with the reply, or -1. */
static int ask(const struct request *request)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    char byte;
    struct iovec payload = {&byte, 1};
    struct msghdr reply = {.msg_iov = &payload,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof(control)};
    int link = companion_size ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
    int fd = -1;

    if (link < 0)
        return -1;
    if (connect_to_companion(link) &&
        syscall(SYS_sendto, link, request, sizeof(*request), MSG_NOSIGNAL, NULL, 0) > 0 &&
        TEMP_FAILURE_RETRY(syscall(SYS_recvmsg, link, &reply, MSG_CMSG_CLOEXEC)) > 0 &&
        reply.msg_controllen)
        memcpy(&fd, CMSG_DATA((struct cmsghdr *)control), sizeof(fd));
    syscall(SYS_close, link);
    return fd;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The companion prints each message only once anyway. This filter saves a tool that repeats a
 * request in a loop from connecting to the companion each time. */
static bool told_before(const struct request *request)
{
    static _Atomic uint64_t told[REMEMBERED_REQUESTS];
    uint64_t hash =
        mix(mix(mix(mix(1, request->kind), request->error), request->offset), request->value);

    if (request->kind == OPENED_FOR_WRITING)
        hash = mix(hash, request->cpu);
    _Atomic uint64_t *slot = &told[hash % REMEMBERED_REQUESTS];

    return *slot == hash || atomic_exchange(slot, hash) == hash;
}

void channel_tell(const struct request *request)
{
    if (!told_before(request))
        ask(request);
}

/* Both kinds of table begin with the word `superseded`. */
typedef const uint32_t *_Atomic latest_table;

static const void *fetch_table(latest_table *latest, const uint32_t *table,
                               const struct request *request)
{
    struct stat file;
    int fd = ask(request);

    if (fd < 0)
        return table;

    void *mapping = fstat(fd, &file)
                        ? MAP_FAILED
                        : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, fd, 0);

    syscall(SYS_close, fd);
    if (mapping == MAP_FAILED)
        return table;
    /* The old table stays mapped, because other threads may still be reading it. */
    if (atomic_compare_exchange_strong(latest, &table, mapping))
        return mapping;
    munmap(mapping, (size_t)file.st_size);
    return table;
}

static inline const void *current_table(latest_table *latest, const struct request *request)
{
    const uint32_t *table = *latest;

    if (LIKELY(table && !__atomic_load_n(table, __ATOMIC_RELAXED)))
        return table;
    return fetch_table(latest, table, request);
}

const struct merge_table *channel_rules(void)
{
    static const struct request request = {.kind = REQUEST_RULES};
    static latest_table latest;

    return current_table(&latest, &request);
}

const struct batch_table *channel_batch_table(void)
{
    static const struct request request = {.kind = REQUEST_BATCH_TABLE, .cpu = NO_CPU};
    static latest_table latest;

    return current_table(&latest, &request);
}

int channel_allowlist(void)
{
    return ask(&(struct request){.kind = REQUEST_ALLOWLIST, .cpu = NO_CPU});
}
