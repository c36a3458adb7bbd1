#include "tools/run/companion.h"

#include "bpf/ask.h"
#include "compile/listing.h"
#include "cpu/probe/probe.h"
#include "gate/plan_file.h"
#include "report/caller.h"
#include "tools/run/batch_masks.h"
#include "tools/run/causes.h"
#include "tools/run/counters.h"
#include "tools/run/masks.h"
#include "tools/run/wording.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"
#include "util/seen.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

/* The companion keeps stderr and these two descriptors, and closes whatever else it inherited. */
#define LISTENER STDIN_FILENO
#define TOOL STDOUT_FILENO

/* How often to ask the gate for takeovers while the tool runs. */
#define CHECK_MILLISECONDS 5000

/* A table that the library maps. Its first word says whether a later one has replaced it. */
struct shared_table {
    void *content; /* NULL until it is published */
    size_t size;
    int fd;
};

struct companion {
    pid_t command;
    bool command_has_ended;
    struct counter_watch counters;
    struct viewpoint view;
    struct stat plan_file; /* the file from which view.plan was read */
    struct shared_table rules, batch;
};

static int file_with(const void *content, size_t size)
{
    int fd = memfd_create("msrgate-masks", MFD_ALLOW_SEALING);

    if (fd < 0 || pwrite(fd, content, size, 0) != (ssize_t)size) {
        report_errno(-errno, "cannot go on merging and explaining refusals");
        _exit(1);
    }
    return fd;
}

/* Takes `content` over. */
static void publish(struct shared_table *table, void *content, size_t size)
{
    const uint32_t superseded = 1;

    if (table->content && size == table->size && memcmp(content, table->content, size) == 0) {
        free(content);
        return;
    }
    if (table->content &&
        (pwrite(table->fd, &superseded, sizeof(superseded), 0) < 0 || close(table->fd)))
        report_errno(-errno, "cannot tell the command of the new policy");
    free(table->content);
    *table = (struct shared_table){content, size, file_with(content, size)};
}

static void publish_rules(struct companion *self)
{
    struct merge_table *table = masks_collect(&self->view.plan, &self->view.who);

    publish(&self->rules, table, masks_size(table));
}

static void publish_batch_table(struct companion *self)
{
    struct batch_table *table = batch_masks_collect(&self->view.plan, &self->view.who,
                                                    (unsigned)sysconf(_SC_NPROCESSORS_CONF));

    /* A batch begins with questions to the gate. */
    table->granted &= access(ANSWERS_PATH, F_OK) == 0;
    publish(&self->batch, table, batch_table_size(table->slot_bits));
}

static void follow_policy(struct companion *self)
{
    struct stat file = {0};

    stat(LIVE_PLAN_PATH, &file);
    if (self->rules.content && file.st_ino == self->plan_file.st_ino &&
        memcmp(&file.st_mtim, &self->plan_file.st_mtim, sizeof(file.st_mtim)) == 0)
        return;
    self->plan_file = file;
    plan_free(&self->view.plan);
    if (plan_load(LIVE_PLAN_PATH, &self->view.plan))
        self->view.plan = (struct plan){0};
    identity_free(&self->view.who);
    self->view.who = caller_identity(&self->view.plan);
    image_free(&self->view.image);
    publish_rules(self);
    if (self->batch.content)
        publish_batch_table(self);
}

static void send_descriptor(int link, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
    struct cmsghdr *header = (struct cmsghdr *)control;
    const struct msghdr reply = {.msg_iov = &(struct iovec){"", 1},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof(control)};

    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    sendmsg(link, &reply, MSG_DONTWAIT);
}

/* Root has no list of its own, and keeps the file that shows what anybody is granted. */
static void send_allowlist(const struct viewpoint *view, int link)
{
    if (identity_is_root(&view->who))
        return;

    AUTO_FREE char *list = listing_format(&view->plan, &view->who);
    AUTO_CLOSE int fd = file_with(list, strlen(list));

    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
    send_descriptor(link, fd);
}

/* Reading the catalog takes some 20 million instructions, which would add to the tool's counts if
 * it waited for the first refusal. So this is also done when the tool opens a CPU for writing,
 * before it starts to count. A run with neither stays cheap. */
static bool prepare_to_explain(struct viewpoint *view)
{
    if (!view->machine && machine_open(view->plan.cpu_id, &view->machine))
        return false;
    if (!view->image.cells)
        view->image = image_build(&view->plan, (unsigned)sysconf(_SC_NPROCESSORS_CONF), 0);
    return true;
}

static void say(struct viewpoint *view, const struct request *request)
{
    if (!prepare_to_explain(view))
        return;
    AUTO_FREE char *line = word_request(view, request);
    if (line)
        notice("%s", line);
}

static void warn_of_zeros(struct viewpoint *view, pid_t tool)
{
    if (!identity_is_root(&view->who) && wants_memory_controllers(view->machine, tool) &&
        first_time(&view->said, MEMORY_OUT_OF_REACH))
        notice(MEMORY_OUT_OF_REACH);
}

static void see_command_end(struct companion *self)
{
    if (!self->command_has_ended)
        counter_watch_end(&self->counters);
    self->command_has_ended = true;
}

static void answer(struct companion *self)
{
    AUTO_CLOSE int link = accept(LISTENER, NULL, NULL);
    /* A tool that is stopped between connecting and sending must not hold up the others. */
    const struct timeval patience = {.tv_sec = 2};
    struct ucred peer;
    socklen_t size = sizeof(peer);
    struct request request;

    if (link < 0 || getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
        peer.uid != geteuid() ||
        setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
        recv(link, &request, sizeof(request), MSG_TRUNC) != sizeof(request) ||
        (request.cpu >= MAX_CPUS && request.kind != REQUEST_BATCH_TABLE &&
         request.kind != REQUEST_ALLOWLIST))
        return;
    switch (request.kind) {
    case OPENED_FOR_WRITING:
        follow_policy(self);
        if (prepare_to_explain(&self->view))
            warn_of_zeros(&self->view, peer.pid);
        counter_watch_open(&self->counters, request.cpu);
        break;
    case COMMAND_ENDS:
        if (peer.pid == self->command)
            see_command_end(self);
        break;
    case REQUEST_RULES:
        follow_policy(self);
        send_descriptor(link, self->rules.fd);
        break;
    case REQUEST_BATCH_TABLE:
        follow_policy(self);
        if (!self->batch.content)
            publish_batch_table(self);
        send_descriptor(link, self->batch.fd);
        break;
    case REQUEST_ALLOWLIST:
        follow_policy(self);
        send_allowlist(&self->view, link);
        break;
    default:
        follow_policy(self);
        say(&self->view, &request);
    }
}

/* Returns a descriptor that is readable after the policy changed. This is dnotify because a user
 * has only 128 inotify instances, and a node may run more ranks than that. */
static int watch_policy(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    fcntl(open(RUN_DIRECTORY, O_RDONLY | O_DIRECTORY), F_NOTIFY,
          DN_RENAME | DN_ATTRIB | DN_MULTISHOT);
    return signalfd(-1, &signals, 0);
}

static void serve(struct companion *self)
{
    struct pollfd sources[] = {
        {.fd = TOOL, .events = POLLIN},
        {.fd = LISTENER, .events = POLLIN},
        {.fd = watch_policy(), .events = POLLIN},
    };
    struct signalfd_siginfo change;

    for (;;) {
        long ready = TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), CHECK_MILLISECONDS));

        if (ready < 0 || sources[0].revents)
            break;
        if (ready == 0)
            counter_watch_check(&self->counters);
        if (sources[1].revents)
            answer(self);
        if (sources[2].revents && read(sources[2].fd, &change, sizeof(change)) > 0 &&
            self->rules.content)
            follow_policy(self);
    }
    see_command_end(self);
}

static int cannot_start(void)
{
    return system_failure("cannot start the companion of `run`");
}

/* The companion leaves the job's session and blocks all signals, because a tool may go on after
 * Ctrl-C to clean up. The command does not start until this function has returned. */
static int detach(int listener, int tool)
{
    struct companion self = {.command = getppid()};
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    setsid();
    if (dup2(listener, LISTENER) < 0 || dup2(tool, TOOL) < 0)
        return cannot_start();
    closefrom(STDERR_FILENO + 1);
    counter_watch_start(&self.counters);
    /* A second fork, so that a tool which waits for all its children does not wait for this one. */
    pid_t companion = fork();
    if (companion == 0)
        serve(&self);
    return companion < 0 ? cannot_start() : 0;
}

int companion_start(void)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int tool = (int)syscall(SYS_pidfd_open, getpid(), 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    AUTO_FREE char *pid = xasprintf("%d", getpid());

    /* Bound without a name, a socket gets an unused one in the abstract namespace. */
    if (listener < 0 || tool < 0 || bind(listener, &address, sizeof(address.sun_family)) ||
        getsockname(listener, &address, &size) || listen(listener, SOMAXCONN) ||
        setenv(SOCKET_VARIABLE, address.sun_path + 1, 1) || setenv(COMMAND_VARIABLE, pid, 1))
        return cannot_start();
    pid_t child = fork();
    if (child == 0)
        _exit(detach(listener, tool) ? 1 : 0);
    if (child < 0)
        return cannot_start();
    int status = 0;
    waitpid(child, &status, 0);
    return status ? -ECHILD : 0;
}
