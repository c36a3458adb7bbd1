/* The C library cannot give up on a lookup. So one with a limit is made by a child process, which
 * can be killed. */
#include "util/directory.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#define MAX_NAME 1023
#define CHILDS_SOCKET 3

/* A question, and then its answer. */
struct query {
    enum subject_kind kind;
    bool by_name, found;
    uint32_t id;
    char name[MAX_NAME + 1];
};

static struct {
    pid_t pid; /* 0: none runs */
    int socket;
} child;

static void answer(struct query *query, const char *name, uint32_t id)
{
    query->found = true;
    query->id = id;
    snprintf(query->name, sizeof(query->name), "%s", name);
}

static void ask_library(struct query *query)
{
    if (query->kind == SUBJECT_GROUP) {
        const struct group *group = query->by_name ? getgrnam(query->name) : getgrgid(query->id);

        if (group)
            answer(query, group->gr_name, group->gr_gid);
    } else {
        const struct passwd *user = query->by_name ? getpwnam(query->name) : getpwuid(query->id);

        if (user)
            answer(query, user->pw_name, user->pw_uid);
    }
}

/* Entries that start with + or - stand for NIS, and have no id of their own. */
static void consider(struct query *query, const char *name, uint32_t id)
{
    if (!strchr("+-", name[0]) &&
        (query->by_name ? strcmp(name, query->name) == 0 : id == query->id))
        answer(query, name, id);
}

static void ask_local_file(struct query *query)
{
    const bool groups = query->kind == SUBJECT_GROUP;
    const char *path = groups ? "/etc/group" : "/etc/passwd";
    struct stat status;

    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return;
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    const struct group *group;
    const struct passwd *user;

    while (file && groups && !query->found && (group = fgetgrent(file)))
        consider(query, group->gr_name, group->gr_gid);
    while (file && !groups && !query->found && (user = fgetpwent(file)))
        consider(query, user->pw_name, user->pw_uid);
}

/* The child keeps no descriptor of its parent's, which may hold the gate's lock. */
static _Noreturn void serve(int socket)
{
    struct query query;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(socket, CHILDS_SOCKET);
    close_range(CHILDS_SOCKET + 1, ~0U, 0);
    while (recv(CHILDS_SOCKET, &query, sizeof(query), 0) == sizeof(query)) {
        ask_library(&query);
        send(CHILDS_SOCKET, &query, sizeof(query), MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool start_child(void)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return false;
    pid_t pid = fork();

    if (pid == 0) {
        close(sockets[0]);
        serve(sockets[1]);
    }
    close(sockets[1]);
    if (pid < 0) {
        close(sockets[0]);
        return false;
    }
    child.pid = pid;
    child.socket = sockets[0];
    return true;
}

/* A child that hangs in the kernel, as on NFS, may not die at once. So it is not waited for. */
static void end_child(bool hangs)
{
    if (!child.pid)
        return;
    kill(child.pid, SIGKILL);
    waitpid(child.pid, NULL, hangs ? WNOHANG : 0);
    close(child.socket);
    child.pid = 0;
}

void directory_close(void)
{
    end_child(false);
}

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool ask_child(struct query *query, int *ms_left)
{
    const int64_t deadline = now_ms() + *ms_left;

    if (!child.pid && !start_child())
        return false;
    struct pollfd reply = {.fd = child.socket, .events = POLLIN};

    if (send(child.socket, query, sizeof(*query), MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(poll(&reply, 1, *ms_left)) != 1 ||
        recv(child.socket, query, sizeof(*query), 0) != sizeof(*query)) {
        end_child(true);
        return false;
    }
    const int64_t rest = deadline - now_ms();

    *ms_left = rest > 0 ? (int)rest : 0;
    return true;
}

static int ask(struct query *query, int *ms_left)
{
    if (!ms_left) {
        ask_library(query);
    } else if (!*ms_left || !ask_child(query, ms_left)) {
        *ms_left = 0;
        ask_local_file(query);
        return query->found ? 0 : -ETIMEDOUT;
    }
    return query->found ? 0 : -ENOENT;
}

int directory_find_id(enum subject_kind kind, const char *name, int *ms_left, uint32_t *id)
{
    struct query query = {.kind = kind, .by_name = true};

    if (snprintf(query.name, sizeof(query.name), "%s", name) > MAX_NAME)
        return -ENOENT;
    int error = ask(&query, ms_left);

    if (!error)
        *id = query.id;
    return error;
}

char *directory_find_name(enum subject_kind kind, uint32_t id, int *ms_left)
{
    struct query query = {.kind = kind, .id = id};

    return ask(&query, ms_left) ? NULL : xstrdup(query.name);
}
